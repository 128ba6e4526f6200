#include "select/rules.h"

#include "select/select.h"

#define V(major, minor)                                                                                      \
    { major, minor, 0, 2 }

static const struct {
    struct version cuda;
    const char *on_linux, *on_windows;
} oldest_drivers[] = {
    {V(13, 0), "580", "580"},       {V(12, 0), "525.60.13", "527.41"}, {V(11, 0), "450.80.02", "452.39"},
    {V(10, 2), "440.33", "441.22"}, {V(10, 1), "418.39", "418.96"},    {V(0, 0), "410.48", "411.31"},
};

static const struct floor cuda_floors[] = {
    {V(13, 0), 75, CONFIRMED},
    {V(12, 0), 50, CONFIRMED},
    {V(11, 0), 35, CONFIRMED},
    {V(0, 0), 30, CONFIRMED},
};

static const struct floor cudnn_floors[] = {
    {V(9, 17), 75, CONFIRMED}, {V(9, 11), 75, REPORTED}, {V(8, 9), 50, CONFIRMED},
    {V(8, 8), 50, REPORTED},   {V(0, 0), 30, CONFIRMED},
};

/* Machine code runs on every later GPU of its major, so only the major counts. */
static const struct {
    int capability;
    struct version cuda;
} first_cudas[] = {{100, V(12, 8)}, {90, V(11, 8)}, {80, V(11, 0)}, {0, V(0, 0)}};

const char *oldest_driver_for(struct version cuda, const struct machine *machine) {
    size_t row = 0;
    while (row + 1 < COUNT_OF(oldest_drivers) && version_compare(cuda, oldest_drivers[row].cuda) < 0)
        row++;
    return machine->is_windows ? oldest_drivers[row].on_windows : oldest_drivers[row].on_linux;
}

/* From CUDA 11 on a driver of the same major is enough. */
bool driver_runs(struct version driver_cuda, struct version cuda) {
    return generation_of_cuda(driver_cuda) >= generation_of_cuda(cuda);
}

static const struct floor *floor_in(const struct floor *row, struct version version) {
    while (row->from.major && version_compare(version, row->from) < 0)
        row++;
    return row;
}

const struct floor *cuda_floor(struct version cuda) {
    return floor_in(cuda_floors, cuda);
}

const struct floor *cudnn_floor(struct version cudnn) {
    return floor_in(cudnn_floors, cudnn);
}

struct version first_cuda_for(int capability) {
    size_t row = 0;
    while (first_cudas[row].capability && capability < first_cudas[row].capability)
        row++;
    return first_cudas[row].cuda;
}

int last_cuda_for(int capability) {
    const struct floor *row = cuda_floors;
    while (row->from.major && capability < row->capability)
        row++;
    return row->from.major ? row->from.major : 10;
}

struct version reported_driver_for_cudnn(struct version cudnn, struct version cuda) {
    bool applies = cuda.major == 13 && version_compare(cudnn, (struct version)V(9, 26)) >= 0;
    return applies ? (struct version){615, 71, 9, 3} : (struct version){0};
}

/* cuRAND has called itself 10 since CUDA 10. */
struct version cuda_of_curand(struct version curand) {
    static const struct {
        struct version from, cuda;
    } rows[] = {
        {V(10, 4), {13, 0, 0, 1}}, {{10, 3, 1, 3}, {12, 0, 0, 1}}, {V(10, 2), {11, 0, 0, 1}},
        {V(10, 1), V(10, 1)},      {V(10, 0), V(10, 0)},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (version_compare(curand, rows[i].from) >= 0)
            return rows[i].cuda;
    return (struct version){0};
}
