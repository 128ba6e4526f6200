#include "conformance.h"
#include "conformance/blas/problem.h"

#include <stddef.h>

void conformance_run(void) {
    observe_functions(handle_functions, " scal axpy copy swap dot nrm2 asum amax rot rotg rotm rotmg ");
}
