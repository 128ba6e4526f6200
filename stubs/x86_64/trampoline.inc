	.section .note.GNU-stack, "", @progbits

.macro trampoline name, library, generation, hidden
	.text
	.globl \name
.if \hidden
	.hidden \name
.endif
	.type \name, @function
	.p2align 3
\name:
	jmp *1f(%rip)
	/* r11 carries no argument, and no caller expects it to survive. */
2:	lea 3f(%rip), %r11
	jmp *cudashim_bind_slot@GOTPCREL(%rip)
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
\name:
	.long \name\()_is_wanted - .
.endm
