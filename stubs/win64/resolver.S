/* Binds the slot described at %r11, then goes to its function with every argument as it came. */
	.section .drectve
	.ascii " -export:cudashim_bind_slot"
	.text
	.globl cudashim_bind_slot
	.def cudashim_bind_slot; .scl 2; .type 32; .endef
	.seh_proc cudashim_bind_slot
cudashim_bind_slot:
	/* 32 bytes for the callee's use, 64 and 32 for the arguments, and 8 to align. */
	sub $136, %rsp
	.seh_stackalloc 136
	.seh_endprologue
.irp n, 0, 1, 2, 3
	movaps %xmm\n, 32+16*\n(%rsp)
.endr
	mov %rcx, 96(%rsp)
	mov %rdx, 104(%rsp)
	mov %r8, 112(%rsp)
	mov %r9, 120(%rsp)

	mov %r11, %rcx
	call resolve_slot

.irp n, 0, 1, 2, 3
	movaps 32+16*\n(%rsp), %xmm\n
.endr
	mov 96(%rsp), %rcx
	mov 104(%rsp), %rdx
	mov 112(%rsp), %r8
	mov 120(%rsp), %r9
	add $136, %rsp
	/* The prefix is how the unwinder knows a jump that ends an epilogue. */
	rex.W jmp *%rax
	.seh_endproc
