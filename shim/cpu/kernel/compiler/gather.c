/* Moves the elements of all lanes between memory and vectors. */
#include "cpu/kernel/compiler/writer.h"

ll_value place_of_lane(struct writer *w, struct places places, unsigned lane) {
    struct ll *ll = w->ll;
    ll_value place = places.origin;
    if (places.offsets.form)
        place = ll_binary(ll, "add",
                          ll_resize(ll, ll_extract(ll, places.offsets, ll_i32(lane)), LL_I64, false), place);
    return ll_with(ll, "add", place, (uint64_t)places.displacement + lane * places.stride);
}

static struct ll_type type_of_one(const struct instruction *instruction) {
    return (struct ll_type){ll_integer_of(instruction->width),
                            instruction->count > 1 ? instruction->count : 0};
}

/* Elements are loaded apart, which lets each be broadcast from memory, unless another thread may be writing.
 */
void load_one(struct writer *w, const struct instruction *instruction, ll_value place, ll_value *elements) {
    struct ll *ll = w->ll;
    struct ll_type type = type_of_one(instruction);
    ll_value whole = instruction->polls ? ll_load(ll, type, place, true) : (ll_value){0};
    for (int i = 0; i < instruction->count; i++)
        elements[i] = whole.form ? ll_extract(ll, whole, ll_i32(i))
                                 : ll_load(ll, ll_scalar(type.element),
                                           ll_with(ll, "add", place, i * instruction->width), false);
}

void store_one(struct writer *w, const struct instruction *instruction, ll_value place,
               const ll_value *elements) {
    ll_value whole = instruction->count > 1 ? ll_undefined(type_of_one(instruction)) : elements[0];
    for (int i = 0; instruction->count > 1 && i < instruction->count; i++)
        whole = ll_insert(w->ll, whole, elements[i], i);
    ll_store(w->ll, whole, place, instruction->count > 1); /* lest LLVM split it */
}

/* Transposes each square of 4 by 4 that the vectors have side by side, as processors can. */
static void transpose(struct writer *w, ll_value *rows) {
    static const int patterns[2][2][4] = {{{0, 4, 1, 5}, {2, 6, 3, 7}}, {{0, 1, 4, 5}, {2, 3, 6, 7}}};
    int width = w->plan->width;
    for (int stage = 0; stage < 2; stage++) {
        ll_value next[4];
        for (int i = 0; i < 4; i++) {
            int sources[WARP_SIZE], first = stage ? i / 2 : i / 2 * 2;
            for (int lane = 0; lane < width; lane++) {
                int source = patterns[stage][i % 2][lane % 4];
                sources[lane] = source / 4 * width + lane / 4 * 4 + source % 4;
            }
            next[i] = ll_shuffle(w->ll, rows[first], rows[first + 1 + stage], width, sources);
        }
        for (int i = 0; i < 4; i++)
            rows[i] = next[i];
    }
}

static ll_value every_nth(struct writer *w, ll_value vector, unsigned count, int first, int step) {
    int sources[WARP_SIZE];
    for (unsigned i = 0; i < count; i++)
        sources[i] = first + (int)i * step;
    return ll_shuffle(w->ll, vector, ll_undefined(vector.type), count, sources);
}

static bool is_quad(const struct instruction *instruction) {
    return instruction->count == 4 && instruction->width == 4;
}

static bool is_packed(const struct instruction *instruction, struct places places) {
    return places.stride == instruction->width * instruction->count && !is_quad(instruction);
}

static void load_quads(struct writer *w, const struct instruction *instruction, struct places places,
                       ll_value *elements) {
    for (unsigned i = 0; i < 4; i++) {
        ll_value parts[WARP_SIZE / 4];
        for (unsigned j = 0; j < w->plan->width / 4; j++)
            parts[j] = ll_load(w->ll, (struct ll_type){LL_F32, 4}, place_of_lane(w, places, 4 * j + i),
                               instruction->polls);
        elements[i] = ll_concatenate(w->ll, parts, w->plan->width / 4);
    }
    transpose(w, elements);
    for (unsigned i = 0; i < 4; i++)
        elements[i] = ll_cast(w->ll, "bitcast", elements[i], LL_I32);
}

void load_whole(struct writer *w, const struct instruction *instruction, struct places places,
                ll_value *elements) {
    struct ll *ll = w->ll;
    unsigned width = w->plan->width, count = instruction->count;
    enum ll_element element = ll_integer_of(instruction->width);
    if (is_quad(instruction)) {
        load_quads(w, instruction, places, elements);
    } else if (is_packed(instruction, places)) {
        ll_value all = ll_load(ll, (struct ll_type){element, width * count}, place_of_lane(w, places, 0),
                               instruction->polls);
        for (unsigned i = 0; i < count; i++)
            elements[i] = count > 1 ? every_nth(w, all, width, i, count) : all;
    } else if (count == 1 && places.stride == -instruction->width) {
        ll_value all =
            ll_load(ll, lanes_type(w, element), place_of_lane(w, places, width - 1), instruction->polls);
        elements[0] = every_nth(w, all, width, width - 1, -1);
    } else {
        for (unsigned lane = 0; lane < width; lane++) {
            ll_value own[MAX_OUTPUTS];
            load_one(w, instruction, place_of_lane(w, places, lane), own);
            for (unsigned i = 0; i < count; i++)
                elements[i] =
                    ll_insert(ll, lane ? elements[i] : ll_undefined(lanes_type(w, element)), own[i], lane);
        }
    }
}

static ll_value interleaved(struct writer *w, const ll_value *elements, unsigned count) {
    ll_value parts[MAX_OUTPUTS] = {0};
    int sources[MAX_OUTPUTS * WARP_SIZE];
    for (unsigned i = 0; i < count; i++)
        parts[i] = elements[i];
    for (unsigned i = 0; i < count * w->plan->width; i++)
        sources[i] = i % count * w->plan->width + i / count;
    ll_value all = ll_concatenate(w->ll, parts, count);
    return count > 1 ? ll_shuffle(w->ll, all, ll_undefined(all.type), all.type.lanes, sources) : all;
}

void store_whole(struct writer *w, const struct instruction *instruction, struct places places,
                 const ll_value *elements) {
    struct ll *ll = w->ll;
    if (is_packed(instruction, places)) {
        ll_store(ll, interleaved(w, elements, instruction->count), place_of_lane(w, places, 0), false);
        return;
    }
    ll_value parts[MAX_OUTPUTS] = {0};
    for (int i = 0; is_quad(instruction) && i < 4; i++)
        parts[i] = ll_cast(ll, "bitcast", elements[i], LL_F32);
    if (is_quad(instruction))
        transpose(w, parts);
    for (unsigned lane = 0; lane < w->plan->width; lane++) {
        ll_value place = place_of_lane(w, places, lane);
        if (is_quad(instruction)) {
            ll_store(ll, every_nth(w, parts[lane % 4], 4, lane / 4 * 4, 1), place, false);
            continue;
        }
        for (int i = 0; i < instruction->count; i++)
            parts[i] = ll_extract(ll, elements[i], ll_i32(lane));
        store_one(w, instruction, place, parts);
    }
}
