// Things that a program may do, and that the simulator must control or report.

#define _GNU_SOURCE
#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/random.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// One line for each source, whose first word names it.
static void draws(void) {
    unsigned long bytes, wide;
    unsigned narrow;
    getrandom(&bytes, sizeof bytes, 0);
    printf("getrandom %lx\nAT_RANDOM %lx\n", bytes, *(unsigned long *)getauxval(AT_RANDOM));
    printf("mmap %p\n", mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    __asm__ volatile("rdrand %%r9; mov %%r9, %0; rdseed %1" : "=r"(wide), "=c"(narrow) : : "r9", "cc");
    printf("rdrand %lx\nrdseed %x\nrdtsc %llx\n", wide, narrow, __builtin_ia32_rdtsc());
}

static void tells_the_time(void) {
    struct timeval day;
    struct timespec wall;
    sleep(86400 / 100);
    gettimeofday(&day, NULL);
    clock_gettime(CLOCK_REALTIME, &wall);
    printf("%ld %ld %ld", time(NULL), day.tv_sec, wall.tv_sec);
}

static void looks_up(char *name) {
    struct addrinfo *found;
    char address[64];
    int error = getaddrinfo(name, NULL, NULL, &found);
    if (!error) getnameinfo(found->ai_addr, found->ai_addrlen, address, sizeof address, NULL, 0, NI_NUMERICHOST);
    puts(error == EAI_AGAIN ? "again" : error ? "unknown" : address);
}

static void lists_addresses(void) {
    struct ifaddrs *each;
    char address[64];
    for (getifaddrs(&each); each; each = each->ifa_next)
        if (!getnameinfo(each->ifa_addr, sizeof(struct sockaddr_in6), address, sizeof address, NULL, 0, NI_NUMERICHOST))
            printf("%s %s\n", each->ifa_name, address);
}

void crashes(void) {
    *(volatile int *)0 = 1;
}

static volatile unsigned long count;

void counts_for_ever(void) {
    for (;;) count++;
}

static void *create_alone(void *path) {
    if (access(path, F_OK) != 0 && open(path, O_CREAT | O_EXCL, 0644) < 0) abort();
    return NULL;
}

static void races(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, create_alone, "/tmp/once");
    create_alone("/tmp/once");
    pthread_join(thread, NULL);
}

int main(int argc, char **args) {
#define HABIT(name, code) if (!strcmp(args[1], name)) { code; return 0; }
    HABIT("draws", draws());
    HABIT("tells_the_time", tells_the_time());
    HABIT("looks_up", looks_up(args[2]));
    HABIT("lists_addresses", lists_addresses());
    HABIT("crashes", crashes());
    HABIT("has_a_child_that_crashes", if (fork() == 0) crashes(); wait(NULL));
    HABIT("counts_for_ever", counts_for_ever());
    HABIT("spins_alone", while (!count) {});
    HABIT("has_a_child_that_spins", if (fork() == 0) while (!count) {} pause());
    HABIT("calls_for_ever", for (;;) getppid());
    HABIT("leaks", for (;;) memset(mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 1 << 20));
    HABIT("queues", msgget(IPC_PRIVATE, 0600));
    HABIT("races", races());
    HABIT("lingers", if (fork() == 0) setsid(); for (;;) count++);
    return 2;
}
