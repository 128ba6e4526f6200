#include "conformance.h"
#include "conformance/blas/problem.h"

#include <stddef.h>

void conformance_run(void) {
    observe_functions(xt_functions, NULL);
}
