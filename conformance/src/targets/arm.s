// For ARM and Thumb-2 alike. The image holds the way at 0, the flags at 4, those of FPSCR at 8, r0 at 16 and d0 at 80.

.syntax unified
.macro function name
.globl \name
.type \name, %function
\name:
.endm
.macro address register, symbol
    movw \register, :lower16:\symbol
    movt \register, :upper16:\symbol
.endm

.section .pads,"ax",%progbits
.balign 4
.macro pad name, way
function \name
    mcr p15, 0, r12, c13, c0, 2
    address r12, image
    str r0, [r12, #16]
    movw r0, #\way
    b leave
.endm
pad left, 3
pad fell_through, 1
pad branched, 2

.macro stub case
    address lr, image
    ldr lr, [lr, #72]
    b \case
.endm

.macro each_vector do
    add r1, r12, #80
    \do r1!, {d0-d15}
    \do r1!, {d16-d31}
.endm

.text
.balign 4
function enter
    push {r4-r11, lr}
    address r1, caller
    str sp, [r1]
    add lr, r0, #THUMB
    address r12, image
    each_vector vldmia
    ldr r1, [r12, #8]
    vmsr fpscr, r1
    ldr r1, [r12, #4]
    msr APSR_nzcvq, r1
    ldr sp, [r12, #68]
    add r12, r12, #16
    ldm r12, {r0-r12}
    bx lr

function leave
    str r0, [r12]
    add r0, r12, #20
    stm r0, {r1-r11}
    str sp, [r12, #68]
    str lr, [r12, #72]
    mrs r1, APSR
    and r1, r1, #0xf0000000
    str r1, [r12, #4]
    vmrs r1, fpscr
    and r1, r1, #0xf0000000
    str r1, [r12, #8]
    mrc p15, 0, r1, c13, c0, 2
    str r1, [r12, #64]
    each_vector vstmia
    address r1, caller
    ldr sp, [r1]
    pop {r4-r11, pc}

.macro transfer name, descriptor, number
function \name
    push {r7, lr}
    mov r2, r1
    mov r1, r0
    mov r0, #\descriptor
    mov r7, #\number
    svc #0
    pop {r7, pc}
.endm
transfer read_input, 0, 3
transfer write_output, 1, 4

// mmap2(address, length, protection, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0)
function map
    push {r4, r5, r7, lr}
    mov r3, #0x32
    mvn r4, #0
    mov r5, #0
    mov r7, #192
    svc #0
    pop {r4, r5, r7, pc}

// Returns from a call that ended in a pad.
function resume
    mov r12, lr
    address lr, left
    bx r12

function _start
    bl serve
    mov r0, #0
    mov r7, #1
    svc #0

.bss
.balign 4
caller: .space 4
