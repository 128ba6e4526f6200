#include "properties.inc"

/* x16 and x17 carry no argument, and a branch through them may land on the "bti c" of any function. */
.macro trampoline name, library, generation, hidden
	.text
	.globl \name
.if \hidden
	.hidden \name
.endif
	.type \name, %function
	.p2align 2
\name:
	.cfi_startproc
	BTI_C
	adrp x16, 1f
	add x16, x16, :lo12:1f
	ldar x16, [x16] /* Whoever sees the slot bound must also see what its library's start wrote. */
	br x16
2:	BTI_C
	adrp x17, 3f
	add x17, x17, :lo12:3f
	adrp x16, :got:cudashim_bind_slot /* A PLT entry would overwrite x17. */
	ldr x16, [x16, :got_lo12:cudashim_bind_slot]
	br x16
	.cfi_endproc
	.size \name, . - \name

	.data
	.p2align 3
1:	.quad 2b

	.section .rodata
	.p2align 2
3:	.long 1b - 3b
	.short \library, \generation
	.asciz "\name"
.endm

/* Only the wrapper header defines the second name, so a member taken for any other reason fails to link. */
.macro generation_marker name
	.text
	.globl \name
	.hidden \name
	.p2align 2
\name:
	.long \name\()_is_wanted - .
.endm
