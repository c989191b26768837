# The image holds the way at 0, x1 at 24, and f0 at 272, each register in 8 bytes. f31 is no part of it.

.macro load register, place
.if XLEN == 64
    ld \register, \place
.else
    lw \register, \place
.endif
.endm

.macro save register, place
.if XLEN == 64
    sd \register, \place
.else
    sw \register, \place
.endif
.endm

.section .pads,"ax",@progbits
.macro pad name, way
.globl \name
\name:
.if XLEN == 64
    fmv.d.x f31, x1
.else
    fmv.w.x f31, x1
.endif
    lui x1, %hi(image)
    save x2, 32(x1)
    li x2, \way
    sw x2, 0(x1)
    jump leave, x2
.endm
pad left, 3
pad fell_through, 1
pad branched, 2

.macro stub case
    lui x1, %hi(image)
    load x1, 24(x1)
    j \case
.endm

.macro each_register general, float
.irp n, 3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \general x\n, (16+8*\n)(x1)
.endr
.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
    \float f\n, (272+8*\n)(x1)
.endr
.endm

.macro each_preserved do
    lla x5, caller
.irp n, 1,2,8,9,18,19,20,21,22,23,24,25,26,27
    \do x\n, (8*\n)(x5)
.endr
.endm

.text
.globl enter
enter:
    each_preserved save
    fsrmi 0
    fmv.w.x f31, a0
    lui x1, %hi(image)
    load x2, 32(x1)
    each_register load, fld
    fmv.x.w x1, f31
    jr x1

leave:
    each_register save, fsd
.if XLEN == 64
    fmv.x.d x2, f31
.else
    fmv.x.w x2, f31
.endif
    save x2, 24(x1)
    each_preserved load
    ret

.macro transfer name, descriptor, number
.globl \name
\name:
    slli a2, a1, XLEN-32
    srli a2, a2, XLEN-32
    mv a1, a0
    li a0, \descriptor
    li a7, \number
    ecall
    ret
.endm
transfer read_input, 0, 63
transfer write_output, 1, 64

# mmap(address, length, protection, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0)
.globl map
map:
.irp argument, a0,a1
    slli \argument, \argument, XLEN-32
    srli \argument, \argument, XLEN-32
.endr
    li a3, 0x32
    li a4, -1
    li a5, 0
    li a7, 222
    ecall
    ret

# Returns from a call that ended in a pad.
.globl resume
resume:
    mv t1, ra
    lla ra, left
    jr t1

.globl _start
_start:
    call serve
    li a0, 0
    li a7, 93
    ecall

.bss
.balign 8
caller:
    .space 256
