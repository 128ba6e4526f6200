/* The kernel of product_small.c, included once for each real type. */

/* Two registers of rows by `columns` columns. Inlined with constants, so that the sums live in registers. */
AVX2 static inline __attribute__((always_inline)) void
TYPED(block)(const struct product *p, int64_t row, int64_t column, int columns, bool masked) {
    enum { WIDTH = sizeof(lanes) / sizeof(real) };
    int64_t lda = p->a.ld, b_down = p->b.transposed ? p->b.ld : 1, b_across = p->b.transposed ? 1 : p->b.ld;
    const real *a = (const real *)p->a.data + row, *b = (const real *)p->b.data + column * b_across;
    __m256i masks[2];
    lanes sums[6][2];
    for (int h = 0; masked && h < 2; h++)
        masks[h] = _mm256_cmpgt_epi32(_mm256_set1_epi32((int)(p->m - row - h * WIDTH) * (8 / WIDTH)),
                                      _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
#pragma GCC unroll 6
    for (int j = 0; j < columns; j++)
        sums[j][0] = sums[j][1] = INTRINSIC(setzero)();
    for (int64_t l = p->k; l > 0; l--, a += lda, b += b_down) {
        lanes top = masked ? INTRINSIC(maskload)(a, masks[0]) : INTRINSIC(loadu)(a);
        lanes bottom = masked ? INTRINSIC(maskload)(a + WIDTH, masks[1]) : INTRINSIC(loadu)(a + WIDTH);
#pragma GCC unroll 6
        for (int j = 0; j < columns; j++) {
            lanes factor = INTRINSIC(set1)(b[j * b_across]);
            sums[j][0] = INTRINSIC(fmadd)(top, factor, sums[j][0]);
            sums[j][1] = INTRINSIC(fmadd)(bottom, factor, sums[j][1]);
        }
    }
    lanes alpha = INTRINSIC(set1)((real)creal(p->alpha)), beta = INTRINSIC(set1)((real)creal(p->beta));
    bool reads_c = creal(p->beta) != 0;
    int64_t ldc = p->c.ld;
    real *corner = (real *)p->c.data + row + column * ldc;
#pragma GCC unroll 12
    for (int i = 0; i < 2 * columns; i++) {
        real *c = corner + i / 2 * ldc + i % 2 * WIDTH;
        lanes value = sums[i / 2][i % 2] * alpha;
        if (reads_c)
            value = INTRINSIC(fmadd)(masked ? INTRINSIC(maskload)(c, masks[i % 2]) : INTRINSIC(loadu)(c),
                                     beta, value);
        if (masked)
            INTRINSIC(maskstore)(c, masks[i % 2], value);
        else
            INTRINSIC(storeu)(c, value);
    }
}

AVX2 static inline __attribute__((always_inline)) void TYPED(strip)(const struct product *p, int64_t column,
                                                                    int columns) {
    int64_t height = 2 * sizeof(lanes) / sizeof(real), row = 0;
    for (; row + height <= p->m; row += height)
        TYPED(block)(p, row, column, columns, false);
    if (row < p->m)
        TYPED(block)(p, row, column, columns, true);
}

/* Fewer than four columns leave the multipliers idle, so eight are two fours. */
AVX2 static void TYPED(multiply)(const struct product *p) {
    int64_t column = 0;
    for (; p->n - column >= 6 && (p->n - column) / 2 != 4; column += 6)
        TYPED(strip)(p, column, 6);
    for (; p->n - column >= 4; column += 4)
        TYPED(strip)(p, column, 4);
    for (; column < p->n; column++)
        TYPED(strip)(p, column, 1);
}

AVX2 static void TYPED(turn_and_multiply)(struct product p) {
    enum { SIDE = 16 / sizeof(real) };
    _Alignas(64) real turned[MOST_TRANSPOSED_BYTES / sizeof(real)];
    const real *a = (const real *)p.a.data;
    int64_t m = p.m, k = p.k, lda = p.a.ld, whole_m = m - m % SIDE, whole_k = k - k % SIDE;
    for (int64_t i = 0; i < whole_m; i += SIDE)
        for (int64_t l = 0; l < whole_k; l += SIDE)
            TYPED(turn)(turned + i + l * m, m, a + l + i * lda, lda);
    for (int64_t i = 0; i < m; i++)
        for (int64_t l = i < whole_m ? whole_k : 0; l < k; l++)
            turned[i + l * m] = a[l + i * lda];
    p.a.data = (char *)turned, p.a.ld = m;
    TYPED(multiply)(&p);
}

#undef real
#undef lanes
#undef INTRINSIC
#undef TYPED
