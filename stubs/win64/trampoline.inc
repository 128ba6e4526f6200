.macro trampoline name, library, generation, hidden
	.section .drectve
.if \hidden
	/* A DLL that names no exports would otherwise export it. */
	.ascii " -exclude-symbols:\name"
.else
	.ascii " -export:\name"
.endif
	.text
	.globl \name
	.def \name; .scl 2; .type 32; .endef
	.p2align 3
	.seh_proc \name
\name:
	.seh_endprologue
	jmp *1f(%rip)
	/* r11 carries no argument, and no caller expects it to survive. */
2:	lea 3f(%rip), %r11
	jmp cudashim_bind_slot
	.seh_endproc

	.data
	.p2align 3
1:	.quad 2b

	.section .rdata, "dr"
	.p2align 2
3:	.long 1b - 3b
	.short \library, \generation
	.asciz "\name"
.endm

/* Only the wrapper header defines the second name, so a member taken for any other reason fails to link. */
.macro generation_marker name
	.section .drectve
	.ascii " -exclude-symbols:\name,\name\()_is_wanted"
	.text
	.globl \name
\name:
	.long \name\()_is_wanted - .
.endm
