INLINE void run_layer(int index, const encoded_type *inputs, struct consumer *consumer)
{
    switch (index) {
%% for index in range(layers)
    ${"default" if loop.last else "case %d" % index}:
        layer_${index}(inputs, consumer);
        break;
%% endfor
    }
}
