/* Runs a sketch's .elf on an emulated Uno, whose serial port is standard input and output. */

#include <poll.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <unistd.h>

static int port, has_room = 1;

static void on_sent(avr_irq_t *irq, uint32_t value, void *unused)
{
    const char byte = (char)value;
    if (write(port, &byte, 1) != 1) _exit(0);
}

static void on_room(avr_irq_t *irq, uint32_t value, void *room)
{
    has_room = room != 0;
}

int main(int count, char **arguments)
{
    static elf_firmware_t firmware;
    port = dup(1);
    dup2(2, 1); /* The emulator's own messages stay off the port. */
    avr_t *avr = avr_make_mcu_by_name("atmega328p");
    if (count != 2 || !avr || elf_read_firmware(arguments[1], &firmware)) return 2;
    avr_init(avr);
    firmware.frequency = 16000000;
    avr_load_firmware(avr, &firmware);
    uint32_t no_flags = 0;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_flags);
    avr_irq_t *uart = avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), 0);
    avr_irq_register_notify(uart + UART_IRQ_OUTPUT, on_sent, 0);
    avr_irq_register_notify(uart + UART_IRQ_OUT_XON, on_room, &port);
    avr_irq_register_notify(uart + UART_IRQ_OUT_XOFF, on_room, 0);
    for (;;) {
        for (int step = 0; step < 1000; step++) {
            if (avr_run(avr) >= cpu_Done) return 1;
        }
        struct pollfd input = {0, POLLIN, 0};
        unsigned char byte;
        if (has_room && poll(&input, 1, 0) > 0 && read(0, &byte, 1) == 1) avr_raise_irq(uart + UART_IRQ_INPUT, byte);
    }
}
