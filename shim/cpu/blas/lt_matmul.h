/* One call of cublasLtMatmul, between its checks (lt_matmul.c) and its arithmetic (lt_epilogue.c). */
#ifndef CUDASHIM_CPU_BLAS_LT_MATMUL_H
#define CUDASHIM_CPU_BLAS_LT_MATMUL_H

#include "cpu/blas/lt.h"

/* The bits of which cublasLtEpilogue_t's values are made. */
enum epilogue {
    EPILOGUE_RELU = CUBLASLT_EPILOGUE_RELU,
    EPILOGUE_BIAS = CUBLASLT_EPILOGUE_BIAS,
    EPILOGUE_GELU = CUBLASLT_EPILOGUE_GELU,
    EPILOGUE_AUX = CUBLASLT_EPILOGUE_RELU_AUX ^ EPILOGUE_RELU,
    EPILOGUE_RELU_GRADIENT = CUBLASLT_EPILOGUE_DRELU ^ EPILOGUE_AUX,
    EPILOGUE_GELU_GRADIENT = CUBLASLT_EPILOGUE_DGELU ^ EPILOGUE_AUX,
    EPILOGUE_SUM_D = CUBLASLT_EPILOGUE_DRELU_BGRAD ^ CUBLASLT_EPILOGUE_DRELU,
    EPILOGUE_SUM_A = CUBLASLT_EPILOGUE_BGRADA,
    EPILOGUE_SUM_B = CUBLASLT_EPILOGUE_BGRADB,
    EPILOGUE_SUMS = EPILOGUE_SUM_D | EPILOGUE_SUM_A | EPILOGUE_SUM_B,
    EPILOGUE_GRADIENTS = EPILOGUE_RELU_GRADIENT | EPILOGUE_GELU_GRADIENT,
    EPILOGUE_MASKED = EPILOGUE_RELU | EPILOGUE_RELU_GRADIENT, /* the auxiliary matrix is one of bits */
};

struct matmul {
    struct lt_matmul desc; /* with its default types filled in */
    int64_t m, n, k;
    struct factor alpha, beta;  /* 1 where there is a vector instead */
    const void *alphas, *betas; /* one for each row */
    struct lt_operand a, b, c, d;
};

enum operation_status matmul_run(const void *arguments);

#endif
