/* Trampolines for slots.c to bind. */
#include "trampoline.h"

trampoline echo, 1, 1200, 0

/* Overwrites every register that carries an argument, as the real binding may. */
	.text
	.globl spoil_registers
	.hidden spoil_registers
	.type spoil_registers, %function
	.p2align 2
spoil_registers:
#ifdef __aarch64__
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	mov x\n, -1
	movi v\n\().16b, 255
.endr
	mov x8, -1
#else
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	pcmpeqb %xmm\n, %xmm\n
.endr
.irp register, rax, rdi, rsi, rdx, rcx, r8, r9
	mov $-1, %\register
.endr
#endif
	ret
