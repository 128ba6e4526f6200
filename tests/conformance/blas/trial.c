/* Operands are small integers, so that most results are exact and the same on any backend. */
#include "conformance/blas/trial.h"

#include "conformance.h"
#include "cpu/blas/scalar.h"

#include <cublasXt.h>
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 11, ELEMENTS = MOST_ITEMS * ITEM_ELEMENTS, MOST_CHANGES = 1 << 17 };

static const char *const slot_names[SLOTS] = {"a",    "b",      "c",      "x",    "y",        "alpha",
                                              "beta", "result", "pivots", "info", "item_info"};

static struct arena {
    scalar slots[SLOTS][ELEMENTS];
    void *items[SLOTS][MOST_ITEMS];
} before, host, after, *device;

static double outcomes[MOST_CHANGES];
static size_t outcome_count;
static double coarsest;

bool is_listed(const char *list, const char *word) {
    char padded[32];
    snprintf(padded, sizeof padded, " %s ", word);
    return strstr(list, padded);
}

static bool is_inexact(const struct function *f) {
    return is_listed(" nrm2 rotg rotmg getrf matinv geqrf gels ", f->family);
}

static bool is_on_host(const struct function *f, const struct problem *p, const struct slot *slot) {
    bool is_scalar = slot == &p->alpha || slot == &p->beta || slot == &p->result;
    if (f->api == CALLER_XT)
        return is_scalar || !p->device_scalars;
    if (slot == &p->info)
        return is_listed(" getrs geqrf gels ", f->family);
    is_scalar |= is_listed(" rotg rotmg ", f->family) || (is_listed(" rotm ", f->family) && slot == &p->c);
    return is_scalar && !p->device_scalars;
}

/* Seeded for each trial, so that adding one leaves the numbers of the others alone. */
static uint64_t random_state;

static int pick(int least, int most) {
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return least + (int)((random_state >> 33) % (most - least + 1));
}

static void seed(const char *text) {
    for (; *text; text++)
        random_state = random_state * 131 + (unsigned char)*text;
}

static scalar number_for(const struct function *f, const struct problem *p, const struct slot *slot,
                         int index) {
    if (slot->filling != FILL_NUMBERS)
        return slot->filling == FILL_NAN ? scalar_of(NAN, NAN) : slot->filling == FILL_ONE;
    if (slot == &p->pivots)
        return p->n > 0 ? pick(index % (int)p->n + 1, (int)p->n) : 1;
    if (slot == &p->info || slot == &p->item_info || slot == &p->result)
        return 99;
    if (slot == &p->c && index == 0 && is_listed(" rotm ", f->family))
        return pick(-2, 1);
    if (is_inexact(f)) {
        double real = pick(-999, 999) / 1000.0 + (is_listed(" rotmg ", f->family) ? 0.8 : 0);
        return scalar_of(real, pick(-999, 999) / 1000.0);
    }
    /* Any of these can be a diagonal element by which division is exact. */
    if (slot == &p->a && is_listed(" trmv trmm getrs getri ", f->family)) {
        double value = (double[]){1, -1, 1, -1, 2, -2}[pick(0, 5)];
        return type_is_complex(slot->type) && pick(0, 1) ? scalar_of(0, value) : value;
    }
    int real = slot == &p->alpha || slot == &p->beta ? (int[]){-2, -1, 2, 3}[pick(0, 3)] : pick(-3, 3);
    return scalar_of(real, pick(-2, 2));
}

/* A 64-bit index is seen as its two halves. */
static cudaDataType stored_type(const struct slot *slot) {
    return slot->type == CUDA_R_64I ? CUDA_R_32I : slot->type;
}

static int used_elements(const struct function *f, int slot) {
    if (!is_listed(f->fields, slot_names[slot]))
        return 0;
    return slot >= 5 ? MOST_ITEMS * MOST_ORDER : f->items == ITEMS_NONE ? ITEM_ELEMENTS : ELEMENTS;
}

static void prepare(const struct function *f, struct problem *p, struct slot *const *slots) {
    p->pivots.type = p->info.type = p->item_info.type = CUDA_R_32I;
    for (int s = 0; s < SLOTS; s++) {
        struct slot *slot = slots[s];
        int64_t size = type_size(stored_type(slot));
        for (int i = 0, count = used_elements(f, s); i < count; i++)
            scalar_store(stored_type(slot), (char *)before.slots[s] + i * size, number_for(f, p, slot, i));
        slot->data = (is_on_host(f, p, slot) ? &host : device)->slots[s];
        for (int item = 0; item < MOST_ITEMS; item++)
            before.items[s][item] = (char *)slot->data + (item + 1) % MOST_ITEMS * ITEM_ELEMENTS * size;
        if (s < 5 && (f->items == ITEMS_POINTERS || f->items == ITEMS_GROUPED))
            slot->data = device->items[s];
        else if (slot->stride < 0)
            slot->data = (char *)slot->data - (MOST_ITEMS - 1) * slot->stride * size;
    }
    if (p->without_pivots)
        p->pivots.data = NULL;
    host = before;
    REQUIRE(cudaMemcpy(device, &before, sizeof before, cudaMemcpyHostToDevice));
}

static void *handle_for(const struct function *f, const struct problem *p) {
    static cublasHandle_t handle;
    static cublasXtHandle_t xt_handle;
    if (f->api == CALLER_XT && !xt_handle) {
        REQUIRE(cublasXtCreate(&xt_handle));
        REQUIRE(cublasXtDeviceSelect(xt_handle, 1, (int[]){0}));
        REQUIRE(cublasXtSetBlockDim(xt_handle, 64));
    }
    if (!handle)
        REQUIRE(cublasCreate(&handle));
    REQUIRE(cublasSetPointerMode(handle,
                                 p->device_scalars ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST));
    return p->without_handle ? NULL : f->api == CALLER_XT ? (void *)xt_handle : handle;
}

/* Without the signs of zeros and the payloads of NaNs. */
static void keep(double value) {
    REQUIRE(outcome_count == MOST_CHANGES);
    outcomes[outcome_count++] = isnan(value) ? NAN : value + 0.0;
}

static bool same(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

static void keep_changes(const struct function *f, int s, const struct slot *slot, const struct arena *now,
                         bool trace) {
    cudaDataType type = stored_type(slot), part = type_real_part(type);
    int count = used_elements(f, s) * (type == part ? 1 : 2);
    for (int i = 0; i < count; i++) {
        double old = creal(scalar_load(part, (char *)before.slots[s] + i * type_size(part)));
        double value = creal(scalar_load(part, (const char *)now->slots[s] + i * type_size(part)));
        if (same(old, value))
            continue;
        /* The place would swamp a tolerance. */
        if (!is_inexact(f))
            keep(s * 1000 + i);
        keep(value);
        coarsest = fmax(coarsest, part == CUDA_R_32F ? 1e-4 : type_size(part) == 2 ? 2e-2 : 1e-11);
        if (trace)
            printf(" %s[%d]=%.4g", slot_names[s], i, isnan(value) ? NAN : value + 0.0);
    }
}

int trial_run(const struct function *f, struct problem p, const char *label) {
    struct slot *const slots[SLOTS] = {&p.a,    &p.b,      &p.c,      &p.x,    &p.y,        &p.alpha,
                                       &p.beta, &p.result, &p.pivots, &p.info, &p.item_info};
    if (!device)
        REQUIRE(cudaMalloc((void **)&device, sizeof *device));
    random_state = p.m + 8 * (p.n + 8 * (p.k + 8 * (p.x.ld + 8 * p.y.ld)));
    seed(f->name), seed(label);
    prepare(f, &p, slots);
    p.handle = handle_for(f, &p);
    int status = f->call(&p);
    REQUIRE(cudaMemcpy(&after, device, sizeof after, cudaMemcpyDeviceToHost));

    bool trace = getenv("CONFORMANCE_TRACE");
    if (trace)
        printf("%s %s op=%d%d uplo=%d diag=%d side=%d m=%d n=%d k=%d inc=%d,%d: status %d", f->name, label,
               p.transa, p.transb, p.uplo, p.diag, p.side, (int)p.m, (int)p.n, (int)p.k, (int)p.x.ld,
               (int)p.y.ld, status);
    keep(status);
    for (int s = 0; s < SLOTS; s++)
        if (!status || (slots[s] == &p.info && status == CUBLAS_STATUS_INVALID_VALUE))
            keep_changes(f, s, slots[s], is_on_host(f, &p, slots[s]) ? &host : &after, trace);
    if (trace)
        printf("\n"), fflush(stdout);
    return status;
}

void trials_forget(void) {
    outcome_count = 0;
    coarsest = 0;
}

void trials_observe(const struct function *f) {
    if (outcome_count == 1)
        OBSERVE(outcomes[0]);
    else if (is_inexact(f))
        OBSERVE_REALS(outcomes, outcome_count, REAL_F64, fmax(coarsest, 1e-11));
    else
        OBSERVE_BYTES(outcomes, outcome_count * sizeof *outcomes);
    trials_forget();
}
