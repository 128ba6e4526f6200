/* Binds the slot described at x17, then goes to its function with every argument as it came. x8 says where a large
 * result goes. No CUDA function takes a scalable vector. */
#include "properties.inc"

	.text
	.globl cudashim_bind_slot
	.type cudashim_bind_slot, %function
	.p2align 2
cudashim_bind_slot:
	.cfi_startproc
	BTI_C
	PACIASP
	.cfi_window_save /* On aarch64 this says that the return address is signed, or no longer is. */
	stp x29, x30, [sp, -224]!
	.cfi_def_cfa_offset 224
	.cfi_offset x29, -224
	.cfi_offset x30, -216
	mov x29, sp
	stp x0, x1, [sp, 16]
	stp x2, x3, [sp, 32]
	stp x4, x5, [sp, 48]
	stp x6, x7, [sp, 64]
	str x8, [sp, 80]
	stp q0, q1, [sp, 96]
	stp q2, q3, [sp, 128]
	stp q4, q5, [sp, 160]
	stp q6, q7, [sp, 192]

	mov x0, x17
	bl resolve_slot
	mov x16, x0

	ldp q6, q7, [sp, 192]
	ldp q4, q5, [sp, 160]
	ldp q2, q3, [sp, 128]
	ldp q0, q1, [sp, 96]
	ldr x8, [sp, 80]
	ldp x6, x7, [sp, 64]
	ldp x4, x5, [sp, 48]
	ldp x2, x3, [sp, 32]
	ldp x0, x1, [sp, 16]
	ldp x29, x30, [sp], 224
	.cfi_restore x29
	.cfi_restore x30
	.cfi_def_cfa_offset 0
	AUTIASP
	.cfi_window_save
	br x16
	.cfi_endproc
	.size cudashim_bind_slot, . - cudashim_bind_slot
