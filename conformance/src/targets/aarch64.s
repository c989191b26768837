// The image holds the way at 0, NZCV at 4, x0 at 16, sp at 264, the thread pointer at 272, and q0 at 288.
// With TAGS set, the window of memory follows at 832, and then that of its tags.

.section .pads,"ax",@progbits
.macro pad name, way
.globl \name
\name:
    bti jc
    msr tpidr_el0, x0
    adrp x0, image
    str x1, [x0, #24]
    mov w1, #\way
    b leave
.endm
pad left, 3
pad fell_through, 1
pad branched, 2

.macro stub case
    ldr x30, image+256
    b \case
.endm

.macro each_vector do
.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \do q\n, [x0, #288+16*\n]
.endr
.endm
.macro each_general do
.irp n, 2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29
    \do x\n, [x0, #16+8*\n]
.endr
.endm
.macro each_preserved do
    adrp x2, caller
    add x2, x2, :lo12:caller
.irp n, 19,20,21,22,23,24,25,26,27,28,29,30
    \do x\n, [x2, #8*\n]
.endr
.endm

.text
.globl enter
enter:
    each_preserved str
    mov x1, sp
    str x1, [x2]
    mov x30, x0
    adrp x0, image
.if TAGS
    add x2, x0, #832
.rept WINDOW/16
    ldrb w1, [x2, #WINDOW]
    lsl x1, x1, #56
    stg x1, [x2], #16
.endr
.endif
    ldr w1, [x0, #4]
    msr nzcv, x1
    ldr x1, [x0, #264]
    mov sp, x1
    ldr x1, [x0, #272]
    msr tpidr_el0, x1
    each_vector ldr
    each_general ldr
    ldp x0, x1, [x0, #16]
    br x30

leave:
    str w1, [x0]
    mrs x1, tpidr_el0
    str x1, [x0, #16]
    mrs x1, nzcv
    str w1, [x0, #4]
    mov x1, sp
    str x1, [x0, #264]
    str x30, [x0, #256]
    each_vector str
    each_general str
.if TAGS
    add x2, x0, #832
.rept WINDOW/16
    mov x1, #0
    ldg x1, [x2]
    lsr x1, x1, #56
    strb w1, [x2, #WINDOW]
    add x2, x2, #16
.endr
.endif
    each_preserved ldr
    ldr x1, [x2]
    mov sp, x1
    ret

.macro transfer name, descriptor, number
.globl \name
\name:
    mov w2, w1
    mov x1, x0
    mov x0, #\descriptor
    mov x8, #\number
    svc #0
    ret
.endm
transfer read_input, 0, 63
transfer write_output, 1, 64

// mmap(address, length, protection, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0)
.globl map
map:
    mov w0, w0
    mov w1, w1
    mov x3, #0x32
    mov x4, #-1
    mov x5, #0
    mov x8, #222
    svc #0
    ret

// Returns from a call that ended in a pad.
.globl resume
resume:
    mov x16, x30
    adrp x30, left
    br x16

.globl _start
_start:
.if TAGS
    // mmap(image, 4096, PROT_READ | PROT_WRITE | PROT_MTE, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0)
    adrp x0, image
    mov x1, #4096
    mov x2, #0x23
    mov x3, #0x32
    mov x4, #-1
    mov x5, #0
    mov x8, #222
    svc #0
.endif
    bl serve
    mov x0, #0
    mov x8, #93
    svc #0

.bss
.balign 8
caller: .space 256
