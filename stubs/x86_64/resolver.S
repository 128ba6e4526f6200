/* Binds the slot described at %r11, then goes to its function with every argument as it came.
 * No CUDA function takes a vector wider than 128 bits. */
	.section .note.GNU-stack, "", @progbits
	.text
	.globl cudashim_bind_slot
	.type cudashim_bind_slot, @function
cudashim_bind_slot:
	.cfi_startproc
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
.irp register, rax, rdi, rsi, rdx, rcx, r8, r9
	push %\register
.endr
	sub $128, %rsp
	and $-16, %rsp
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movaps %xmm\n, 16*\n(%rsp)
.endr

	mov %r11, %rdi
	call resolve_slot
	mov %rax, %r11

.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movaps 16*\n(%rsp), %xmm\n
.endr
	lea -56(%rbp), %rsp
.irp register, r9, r8, rcx, rdx, rsi, rdi, rax
	pop %\register
.endr
	pop %rbp
	.cfi_def_cfa %rsp, 8
	jmp *%r11
	.cfi_endproc
	.size cudashim_bind_slot, . - cudashim_bind_slot
