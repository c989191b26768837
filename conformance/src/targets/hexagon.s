// The image holds the way at 0, p3:0 at 4, the overflow bit at 8, other control registers from 12, and r0 at 64.

// QEMU 7.2 adds GP to an absolute address, unless the access is conditional.
.macro store_r0 address
    if (p0) memw(##\address) = r0
    if (!p0) memw(##\address) = r0
.endm

.section .pads,"ax",@progbits
.macro pad name, way
.globl \name
\name:
    store_r0 image+64
    { r0 = #\way; jump leave }
.endm
pad left, 3
pad fell_through, 1
pad branched, 2

.macro stub case
    { r31 = memw(r31+#188); jump \case }
.endm

.macro each_control do
    \do p3:0, 4
    \do m0, 12
    \do m1, 16
    \do sa0, 20
    \do lc0, 24
    \do sa1, 28
    \do lc1, 32
    \do gp, 36
    \do ugp, 40
    \do framekey, 44
    \do cs0, 48
    \do cs1, 52
.endm
.macro load_control register, offset
    r1 = memw(r0+#\offset)
    \register = r1
.endm
.macro save_control register, offset
    r1 = \register
    memw(r0+#\offset) = r1
.endm

.text
.globl enter
enter:
    memw(##caller+128) = r0
    r0 = ##caller
.irp n, 16,17,18,19,20,21,22,23,24,25,26,27,29,30,31
    memw(r0+#4*\n) = r\n
.endr
    r0 = ##image
    each_control load_control
    load_control usr, 8
    r31 = r0
.irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
    r\n = memw(r31+#64+4*\n)
.endr
    r0 = ##caller
    r0 = memw(r0+#128)
    { r0 = memw(r31+#64); jumpr r0 }

leave:
    store_r0 image
    r0 = ##image
.irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    memw(r0+#64+4*\n) = r\n
.endr
    each_control save_control
    save_control usr, 8
    r0 = ##caller
.irp n, 16,17,18,19,20,21,22,23,24,25,26,27,29,30,31
    r\n = memw(r0+#4*\n)
.endr
    r0 = #0
    framekey = r0
    gp = r0
    jumpr r31

.macro transfer name, descriptor, number
.globl \name
\name:
    { r2 = r1; r1 = r0; r0 = #\descriptor; r6 = #\number }
    trap0(#1)
    jumpr r31
.endm
transfer read_input, 0, 63
transfer write_output, 1, 64

// mmap(address, length, protection, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0)
.globl map
map:
    { r3 = #0x32; r4 = #-1; r5 = #0; r6 = #222 }
    trap0(#1)
    jumpr r31

// Returns from a call that ended in a pad.
.globl resume
resume:
    { r31 = ##left; jumpr r31 }

.globl _start
_start:
    call serve
    { r0 = #0; r6 = #93 }
    trap0(#1)

.bss
.balign 8
caller: .space 136
