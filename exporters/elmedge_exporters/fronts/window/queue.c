/* ---- A queue of samples, with one writer and one reader ---- */

/* Only the writer moves the head, and only the reader the tail. Another core must see a sample before its index. */
#if defined(__ATOMIC_SEQ_CST) && !defined(__AVR__)
#define MEMORY_BARRIER() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#else
#define MEMORY_BARRIER() ((void)0)
#endif

/* On these chips an interrupt may come while code in flash cannot be read. */
#if defined(ESP8266) || defined(ARDUINO_ARCH_ESP8266)
#define INTERRUPT_SAFE __attribute__((section(".iram.text")))
#elif defined(ESP_PLATFORM) && (defined(__XTENSA__) || defined(__riscv))
#define INTERRUPT_SAFE __attribute__((section(".iram1.elmedge")))
#else
#define INTERRUPT_SAFE
#endif

/* Byte by byte, so that neither the FPU nor the C library is used. */
INLINE void copy_sample(volatile void *to, const volatile void *from)
{
    for (unsigned byte = 0; byte < CHANNELS * sizeof(sample_type); byte++) {
        ((volatile unsigned char *)to)[byte] = ((const volatile unsigned char *)from)[byte];
    }
}

void ${name}_queue_init(${name}_queue *queue, sample_type *buffer, unsigned capacity)
{
#ifdef __AVR__
    capacity = capacity < 256 ? capacity : 256; /* a longer index could change while it is half read */
#endif
    if (queue) {
        queue->buffer = buffer;
        queue->capacity = capacity;
        queue->head = 0;
        queue->tail = 0;
        queue->overflowed = 0;
    }
}

INTERRUPT_SAFE int ${name}_store(${name}_queue *queue, const sample_type *sample)
{
    if (!queue || !queue->buffer || !sample) {
        return ${NAME}_ERROR_NULL;
    }
    const unsigned head = queue->head, next = head + 1 < queue->capacity ? head + 1 : 0;
    /* After a loss nothing is stored until the reader has come to it, so that it knows where the gap is. */
    if (queue->overflowed || next == queue->tail) {
        queue->overflowed = 1;
        return ${NAME}_ERROR_FULL;
    }
    MEMORY_BARRIER();
    copy_sample(queue->buffer + head * CHANNELS, sample);
    MEMORY_BARRIER();
    queue->head = next;
    MEMORY_BARRIER();
    return 0;
}

int ${name}_take(${name}_queue *queue, sample_type *sample)
{
    if (!queue || !queue->buffer || !sample) {
        return ${NAME}_ERROR_NULL;
    }
    const unsigned overflowed = queue->overflowed, tail = queue->tail;
    MEMORY_BARRIER();
    if (tail == queue->head) {
        if (!overflowed) {
            return ${NAME}_NOT_READY;
        }
        queue->overflowed = 0;
        return ${NAME}_ERROR_FULL;
    }
    MEMORY_BARRIER();
    copy_sample(sample, queue->buffer + tail * CHANNELS);
    MEMORY_BARRIER();
    queue->tail = tail + 1 < queue->capacity ? tail + 1 : 0;
    return 0;
}

int ${name}_drain(${name}_queue *queue, ${name}_stream *stream)
{
    while (stream) {
        sample_type sample[CHANNELS];
        const int status = ${name}_take(queue, sample);
        if (status == ${NAME}_ERROR_FULL) {
            ${name}_stream_init(stream);
        } else if (status != 0) {
            break;
        } else if (${name}_add_sample(stream, sample)) {
            return 1;
        }
    }
    return 0;
}
