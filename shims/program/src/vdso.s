# One page: a whole ELF shared object, with one version and one hash chain. `vdso.rs` has its data.

.pushsection .rodata.seedbed_vdso, "a", @progbits
.globl seedbed_vdso, seedbed_vdso_call, seedbed_vdso_map_file
.hidden seedbed_vdso, seedbed_vdso_call, seedbed_vdso_map_file
.balign 16
seedbed_vdso:
.Lstart:
    .ascii "\177ELF"
    .byte 2, 1, 1, 0                    # 64 bits, little-endian, version 1
    .quad 0
    .short 3, 62                        # ET_DYN, EM_X86_64
    .long 1
    .quad 0, .Lsegments - .Lstart, 0
    .long 0
    .short 64, 56, 2, 64, 0, 0          # two segments, and no sections
.Lsegments:
    .long 1, 5                          # PT_LOAD, to read and execute
    .quad 0, 0, 0, {page}, {page}, {page}
    .long 2, 4                          # PT_DYNAMIC, to read
    .quad .Ldynamic - .Lstart, .Ldynamic - .Lstart, .Ldynamic - .Lstart
    .quad .Lsymbols - .Ldynamic, .Lsymbols - .Ldynamic, 8
.Ldynamic:
    .quad 4, .Lhash - .Lstart           # DT_HASH
    .quad 5, .Lnames - .Lstart          # DT_STRTAB
    .quad 6, .Lsymbols - .Lstart        # DT_SYMTAB
    .quad 10, .Lnames_end - .Lnames     # DT_STRSZ
    .quad 11, 24                        # DT_SYMENT
    .quad 14, .Lname - .Lnames          # DT_SONAME
    .quad 0x6ffffff0, .Lversion_of_each - .Lstart   # DT_VERSYM
    .quad 0x6ffffffc, .Lversions - .Lstart          # DT_VERDEF
    .quad 0x6ffffffd, 2                             # DT_VERDEFNUM
    .quad 0, 0
.Lsymbols:
    .quad 0, 0, 0
    .irp function, clock_gettime, gettimeofday, time, getcpu
    .long .Lname_of_\function - .Lnames
    .byte 0x12, 0                       # a global function
    .short 1
    .quad .L\function - .Lstart, 0
    .endr
.Lhash:
    .long 1, 5, 4, 0, 0, 1, 2, 3
.Lversions:
    .short 1, 1, 1, 1                   # the file's own, with its ELF hash
    .long 0x0deebfa1, 20, 28, .Lname - .Lnames, 0
    .short 1, 0, 2, 1
    .long 0x03ae75f6, 20, 0, .Lversion - .Lnames, 0
.Lversion_of_each:
    .short 0, 2, 2, 2, 2
.Lnames:
    .byte 0
.Lname:
    .asciz "linux-vdso.so.1"
.Lversion:
    .asciz "LINUX_2.6"
    .irp function, clock_gettime, gettimeofday, time, getcpu
.Lname_of_\function:
    .asciz "__vdso_\function"
    .endr
.Lnames_end:

# Counts a reading of the clock at r8. After too many, it makes the system call in eax.
.macro seedbed_count_reading
    inc qword ptr [r8 + {readings}]
    cmp qword ptr [r8 + {readings}], {free_readings}
    ja .Lstop
.endm

.balign 16
.Lclock_gettime:
    mov eax, 228
    cmp edi, 7
    ja .Lstop
    lea r8, [rip + .Ldata]
    mov ecx, 0xd2                       # CLOCK_MONOTONIC, its RAW and COARSE, CLOCK_BOOTTIME
    bt ecx, edi
    jc .Lknown
    add r8, {wall}
    mov ecx, 0x21                       # CLOCK_REALTIME, and its COARSE
    bt ecx, edi
    jnc .Lstop
.Lknown:
    seedbed_count_reading
    mov rax, [r8]
    mov [rsi], rax
    mov rax, [r8 + {nanos}]
    mov [rsi + 8], rax
    xor eax, eax
    ret

.Lgettimeofday:
    mov eax, 96
    test rdi, rdi
    jz .Lstop
    lea r8, [rip + .Ldata + {wall}]
    seedbed_count_reading
    mov rax, [r8]
    mov [rdi], rax
    mov eax, [r8 + {nanos}]
    xor edx, edx
    mov ecx, 1000
    div ecx
    mov [rdi + 8], rax
    xor eax, eax
    test rsi, rsi
    jz .Lreturn
    mov [rsi], rax
    ret

.Ltime:
    mov eax, 201
    lea r8, [rip + .Ldata + {wall}]
    seedbed_count_reading
    mov rax, [r8]
    test rdi, rdi
    jz .Lreturn
    mov [rdi], rax
    ret

.Lgetcpu:
    xor eax, eax
    test rdi, rdi
    jz .Lnode
    mov [rdi], eax
.Lnode:
    test rsi, rsi
    jz .Lreturn
    mov [rsi], eax
    ret

.Lstop:
    syscall
.Lreturn:
    ret

seedbed_vdso_map_file:
    mov rbx, rdi
    mov rbp, rsi
    lea rdi, [rip + .Ldata + 2 * {wall}]
    mov rsi, r8
    mov eax, 2                          # open
    syscall
    mov r8, rax
    mov rdi, rbx
    mov rsi, rbp
    mov eax, 9                          # mmap
    syscall
    mov rbx, rax
    mov rdi, r8
    mov eax, 3                          # close
    syscall
    mov rax, rbx
    int3

seedbed_vdso_call:
    syscall
    int3

.org .Lstart + {page}
.Ldata:
.popsection
