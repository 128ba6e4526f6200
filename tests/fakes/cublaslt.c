#include "fake.h"

size_t cublasLtGetVersion(void) {
    return MAJOR * 10000L + behaviour("minor", 0) * 100;
}

#ifndef LACKS_A_SYMBOL
long fake_lt_minor(void) {
    return behaviour("minor", 0);
}
#endif
