/* The trampolines for the machine being built for. Each file defines the same two macros:
 *
 *   trampoline NAME, LIBRARY, GENERATION, HIDDEN   a function that jumps through a slot of its own
 *   generation_marker NAME                         what a wrapper header names to pull in an archive member
 *
 * An unbound slot leads to cudashim_bind_slot with the address of a struct slot (shim/bind/resolve.h). */
#if defined(_WIN64) && defined(__x86_64__)
#include "win64/trampoline.inc"
#elif defined(__x86_64__)
#include "x86_64/trampoline.inc"
#elif defined(__aarch64__)
#include "aarch64/trampoline.inc"
#else
#error "cudashim has no trampolines for this architecture"
#endif
