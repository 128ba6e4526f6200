#include "cpu/rand/sequence.h"

#include "cpu/parallel.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TASK_LANES 256 /* divides every engine's number of lanes */
#define MAX_DRAW_VALUES 4
#define MAX_DRAW_WORDS (2 * MAX_DRAW_VALUES)
#define PARALLEL_MIN_DRAWS 8192

/* The lanes draw in turn. A draw is the fewest steps that give whole values; normals come in pairs. */
struct job {
    const struct engine *engine;
    const struct request *request;
    union lane *lanes;
    size_t lane_count, first_lane, draws;
    unsigned draw_steps, draw_values;
    char *output;
};

static size_t lane_count_of(const struct sequence *sequence) {
    return sequence->legacy_order ? sequence->engine->legacy_lanes : sequence->engine->lanes;
}

bool sequence_seed(struct sequence *sequence) {
    const struct engine *engine = sequence->engine;
    if (!sequence->lanes && !(sequence->lanes = malloc(engine->lanes * sizeof *sequence->lanes)))
        return false;
    size_t count = lane_count_of(sequence);
    uint64_t steps = sequence->offset / engine->step_words;
    engine->seed(sequence->lanes, count, sequence->seed, steps / count);
    uint32_t discarded[MAX_DRAW_WORDS];
    for (size_t i = 0; i < steps % count; i++)
        engine->draw(&sequence->lanes[i], 1, 1, discarded);
    sequence->position = sequence->offset % (count * engine->step_words);
    return sequence->is_seeded = true;
}

/* The scales are cuRAND's, so that the values are the same to the bit. All lie in (0, 1]. */
#define MODULAR_TO_UNIFORM 2.3283065498378288e-10
#define MODULAR_TO_BITS 1.000000048662

static void to_floats(float *values, const uint32_t *words, size_t count, bool is_modular) {
    for (size_t i = 0; i < count; i++)
        values[i] =
            is_modular ? (float)(words[i] * MODULAR_TO_UNIFORM) : (float)words[i] * 0x1p-32f + 0x1p-33f;
}

static void to_doubles(double *values, const uint32_t *words, size_t count, bool is_modular) {
    for (size_t i = 0; i < count; i++)
        values[i] =
            is_modular
                ? words[i] * MODULAR_TO_UNIFORM
                : (double)(int64_t)(words[2 * i] ^ (uint64_t)words[2 * i + 1] << 21) * 0x1p-53 + 0x1p-54;
}

static void box_muller_floats(float *values, size_t count, const struct request *request) {
    for (size_t i = 0; i < count; i += 2) {
        float radius = sqrtf(-2 * logf(values[i])) * (float)request->deviation, sine, cosine;
        sincosf(values[i + 1] * (float)(2 * M_PI), &sine, &cosine);
        values[i] = sine * radius + (float)request->mean;
        values[i + 1] = cosine * radius + (float)request->mean;
    }
    for (size_t i = 0; i < count && request->distribution == DISTRIBUTION_LOG_NORMAL; i++)
        values[i] = expf(values[i]);
}

static void box_muller_doubles(double *values, size_t count, const struct request *request) {
    for (size_t i = 0; i < count; i += 2) {
        double radius = sqrt(-2 * log(values[i])) * request->deviation, sine, cosine;
        sincos(values[i + 1] * 2 * M_PI, &sine, &cosine);
        values[i] = sine * radius + request->mean;
        values[i + 1] = cosine * radius + request->mean;
    }
    for (size_t i = 0; i < count && request->distribution == DISTRIBUTION_LOG_NORMAL; i++)
        values[i] = exp(values[i]);
}

/* One draw from each of up to TASK_LANES lanes. */
static void draw_from(const struct job *job, union lane *lanes, size_t count, void *output) {
    uint32_t words[TASK_LANES * MAX_DRAW_WORDS];
    const struct request *request = job->request;
    bool is_modular = job->engine->is_modular, is_normal = request->distribution >= DISTRIBUTION_NORMAL;
    job->engine->draw(lanes, count, job->draw_steps, words);
    count *= job->draw_values;
    if (request->distribution == DISTRIBUTION_BITS) {
        for (size_t i = 0; i < count; i++)
            ((uint32_t *)output)[i] = is_modular ? (uint32_t)(words[i] * MODULAR_TO_BITS) : words[i];
    } else if (request->is_double) {
        to_doubles(output, words, count, is_modular);
        box_muller_doubles(output, is_normal ? count : 0, request);
    } else {
        to_floats(output, words, count, is_modular);
        box_muller_floats(output, is_normal ? count : 0, request);
    }
}

/* Makes every draw of one block of lanes. Draws are numbered from lane 0 of the first round. */
static void draw_block(void *context, size_t index, int worker) {
    (void)worker;
    const struct job *job = context;
    size_t limit = job->first_lane + job->draws,
           draw_size = job->draw_values * request_value_size(job->request);
    for (size_t block = index * TASK_LANES; block < limit; block += job->lane_count) {
        size_t start = block > job->first_lane ? block : job->first_lane;
        size_t end = block + TASK_LANES < limit ? block + TASK_LANES : limit;
        if (start < end)
            draw_from(job, &job->lanes[start % job->lane_count], end - start,
                      job->output + (start - job->first_lane) * draw_size);
    }
}

/* Hands out part of the next draw. Its lane moves on only when the last value is taken. */
static size_t take_part(struct job *job, size_t skipped, size_t wanted) {
    union {
        double doubles[MAX_DRAW_VALUES];
        float floats[MAX_DRAW_VALUES];
        uint32_t bits[MAX_DRAW_VALUES];
    } values;
    union lane lane = job->lanes[job->first_lane];
    draw_from(job, &lane, 1, &values);
    size_t size = request_value_size(job->request), rest = job->draw_values - skipped;
    size_t taken = wanted < rest ? wanted : rest;
    memcpy(job->output, (char *)&values + skipped * size, taken * size);
    job->output += taken * size;
    if (taken == rest) {
        job->lanes[job->first_lane] = lane;
        job->first_lane = (job->first_lane + 1) % job->lane_count;
    }
    return taken;
}

bool sequence_generate(struct sequence *sequence, const struct request *request) {
    if (!sequence->is_seeded && !sequence_seed(sequence))
        return false;
    const struct engine *engine = sequence->engine;
    unsigned pairing = request->distribution >= DISTRIBUTION_NORMAL && engine->step_words == 1 ? 2 : 1;
    struct job job = {.engine = engine,
                      .request = request,
                      .lanes = sequence->lanes,
                      .lane_count = lane_count_of(sequence),
                      .first_lane = sequence->position / engine->step_words,
                      .draw_steps = pairing * (request->is_double && !engine->is_modular ? 2 : 1),
                      .draw_values = pairing * engine->step_words,
                      .output = request->output};
    size_t count = request->count, skipped = sequence->position % engine->step_words;
    sequence->offset += (skipped + count) / job.draw_values;
    sequence->position = (sequence->position + count / pairing) % (job.lane_count * engine->step_words);
    if (skipped)
        count -= take_part(&job, skipped, count);
    job.draws = count / job.draw_values;
    if (job.draws >= PARALLEL_MIN_DRAWS)
        parallel_for(job.lane_count / TASK_LANES, draw_block, &job);
    else
        for (size_t i = 0; i < job.lane_count / TASK_LANES; i++)
            draw_block(&job, i, 0);
    job.first_lane = (job.first_lane + job.draws) % job.lane_count;
    job.output += job.draws * job.draw_values * request_value_size(request);
    if (count % job.draw_values)
        take_part(&job, 0, count % job.draw_values);
    return true;
}
