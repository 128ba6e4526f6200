/* Finds the LLVM library that would compile kernels on the CPU. Nothing is loaded. */
#ifndef CUDASHIM_DISCOVER_LLVM_H
#define CUDASHIM_DISCOVER_LLVM_H

#include "base/facts.h"

/* Fills in plan->llvm, once. */
void llvm_choose(struct plan *plan);

#endif
