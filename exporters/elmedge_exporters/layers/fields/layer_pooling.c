${tables}

NOINLINE void ${layer}_pool(${name}_framer *framer, const struct frame *frame, const struct open_windows *windows)
{
    int *pending = &framer->pending[${index}];
    (void)frame;
    if (framer->age >= ${first_age} && must_pool(framer, ++*pending, ${first_age})) {
        float values[${width} * TILE];
        pool_patches(${layer}_shape, framer, *pending, windows, ${layer | upper}_POOL, values);
        *pending = 0;
    }
}
