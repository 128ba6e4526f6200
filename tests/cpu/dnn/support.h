/* The conformance programs' tensors and graphs, under cmocka. On the CPU a test may touch device memory
 * itself. */
#ifndef CUDASHIM_TESTS_CPU_DNN_SUPPORT_H
#define CUDASHIM_TESTS_CPU_DNN_SUPPORT_H

#include "graph.h"

#undef COUNT
#include "support/unit.h"

#define F32 CUDNN_DATA_FLOAT
#define F64 CUDNN_DATA_DOUBLE
#define ARRAY(a) (a)->shape, (a)->data

/* From low to high, both included. */
int random_between(int low, int high);

int release_after_test(void **state);
#define DNN_TEST(function) cmocka_unit_test_teardown(function, release_after_test)

#endif
