// A static executable with no C library at all.

static long call(long number, long first, const void *second, long third) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return number;
}

void _start(void) {
    call(1, 1, "bare\n", 5);
    call(231, 0, 0, 0);
}
