/* The linker marks a file as guarded by BTI only if every object in it says so. These objects go into users' programs,
 * which would silently lose that protection without the note. The instructions are no-ops before Armv8.5. */
	.section .note.GNU-stack, "", %progbits

	.section .note.gnu.property, "a", %note
	.p2align 3
	.long 4, 16, 5 /* NT_GNU_PROPERTY_TYPE_0 */
	.asciz "GNU"
	.long 0xc0000000, 4, 3, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI and PAC */

/* As hints, which every assembler takes. */
#define BTI_C hint 34
#define PACIASP hint 25
#define AUTIASP hint 29
