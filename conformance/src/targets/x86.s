# The image holds the way at 0, the flags at 4, rax at 16, and ymm0 at 160.

.section .pads,"ax",@progbits
.macro pad name, way
.globl \name
\name:
    movl $\way, image
    jmp leave_case
.endm
pad left, 3
pad fell_through, 1
pad branched, 2

# A return comes here. In the model it does not move the stack pointer.
.org 0x100
    leaq -8(%rsp), %rsp
    jmp left

.macro stub case
    jmp \case
.endm

.macro load move, register, place
    \move \place, %\register
.endm

.macro save move, register, place
    \move %\register, \place
.endm

.macro each_register do
    at = 16
.irp name, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15
    \do movq, \name, image+at
    at = at+8
.endr
.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    \do vmovdqu, ymm\n, image+160+32*\n
.endr
.endm

.macro each_preserved do
    at = 0
.irp name, rbx,rsp,rbp,r12,r13,r14,r15
    \do movq, \name, caller+at
    at = at+8
.endr
.endm

.text
.globl enter
enter:
    each_preserved save
    movq %rdi, destination
    movl image+4, %eax
    andl $0x8d5, %eax
    pushq %rax
    popfq
    each_register load
    jmpq *destination

leave_case:
    each_register save
    each_preserved load
    pushfq
    popq %rax
    andl $0x8d5, %eax
    movl %eax, image+4
    vzeroupper
    retq

.macro transfer name, descriptor, number
.globl \name
\name:
    movl %esi, %edx
    movq %rdi, %rsi
    movl $\descriptor, %edi
    movl $\number, %eax
    syscall
    retq
.endm
transfer read_input, 0, 0
transfer write_output, 1, 1

# mmap(address, length, protection, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0)
.globl map
map:
    movl %edi, %edi
    movl %esi, %esi
    movl $0x32, %r10d
    movq $-1, %r8
    xorl %r9d, %r9d
    movl $9, %eax
    syscall
    retq

# Returns from a call that ended in a pad.
.globl resume
resume:
    retq

.globl _start
_start:
    callq serve
    xorl %edi, %edi
    movl $60, %eax
    syscall

.bss
.balign 8
destination:
    .space 8
caller:
    .space 56
