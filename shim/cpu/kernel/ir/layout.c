/* Orders a function's blocks. Compilers move rare blocks to the end, where lanes that entered one would never
 * be waited for; and some programs count on a warp coming together again. */
#include "cpu/kernel/ir/ir.h"

#define NONE UINT32_MAX

struct edge {
    uint32_t from;
    struct edge *next;
};

struct block {
    uint32_t start, end;   /* its instructions, without a final branch */
    uint32_t successor[2]; /* when it falls through and when it branches */
    uint32_t rank;         /* in reverse postorder */
    struct edge *predecessors;
    bool is_header, seen;
    uint32_t header;    /* of the innermost loop around it; for a header, around its own loop */
    uint32_t outermost; /* a shortcut along `header` */
    uint32_t first_member, next_member;
    uint32_t address, latch; /* in the new code; a latch is NONE until its loop is closed */
};

struct layout {
    struct pool *pool;
    struct code old, new;
    struct block *blocks;
    uint32_t *by_rank, *stack;
    uint32_t count, reached, first_outside_loops;
};

static bool ends_block(const struct instruction *instruction) {
    return instruction->op == OP_BRANCH || instruction->op >= OP_RETURN;
}

static void find_blocks(struct layout *layout) {
    const struct instruction *old = layout->old.instructions;
    uint32_t count = layout->old.count, *block_at = pool_array(layout->pool, count + 1, sizeof *block_at);
    block_at[0] = 1;
    for (uint32_t i = 0; i < count; i++) {
        block_at[i + 1] |= ends_block(&old[i]);
        if (old[i].op == OP_BRANCH)
            block_at[old[i].target] = 1;
    }
    uint32_t starts = 0;
    for (uint32_t i = 0; i < count; i++)
        starts += block_at[i];
    layout->blocks = pool_array(layout->pool, starts, sizeof *layout->blocks);
    for (uint32_t i = 0; i < count; i++) {
        if (block_at[i])
            layout->blocks[layout->count++] = (struct block){.start = i,
                                                             .rank = NONE,
                                                             .header = NONE,
                                                             .outermost = NONE,
                                                             .first_member = NONE,
                                                             .latch = NONE};
        block_at[i] = layout->count - 1;
        layout->blocks[layout->count - 1].end = i + (old[i].op != OP_BRANCH);
    }
    for (uint32_t b = 0; b < layout->count; b++) {
        const struct instruction *last =
            &old[(b + 1 < layout->count ? layout->blocks[b + 1].start : count) - 1];
        bool branches = last->op == OP_BRANCH, falls = !ends_block(last) || (branches && last->in[0]);
        uint32_t taken = branches ? block_at[last->target] : NONE;
        layout->blocks[b].successor[0] = falls ? b + 1 : taken;
        layout->blocks[b].successor[1] = falls && taken != b + 1 ? taken : NONE;
    }
}

/* The later successor is searched first, which keeps the compiler's order wherever that was good. */
static void rank_blocks(struct layout *layout) {
    struct block *blocks = layout->blocks;
    uint32_t *postorder = pool_array(layout->pool, layout->count, sizeof *postorder), depth = 1;
    layout->stack[0] = 0;
    blocks[0].seen = true;
    while (depth) {
        uint32_t top = layout->stack[depth - 1], next = NONE;
        for (int i = 0; i < 2; i++) {
            uint32_t successor = blocks[top].successor[i];
            if (successor != NONE && !blocks[successor].seen && (next == NONE || successor > next))
                next = successor;
        }
        if (next == NONE) {
            postorder[layout->reached++] = layout->stack[--depth];
        } else {
            blocks[next].seen = true;
            layout->stack[depth++] = next;
        }
    }
    struct edge *edge = pool_array(layout->pool, 2 * layout->count, sizeof *edge);
    for (uint32_t rank = 0; rank < layout->reached; rank++) {
        uint32_t b = layout->by_rank[rank] = postorder[layout->reached - 1 - rank];
        blocks[b].rank = rank;
        for (int i = 0; i < 2; i++)
            if (blocks[b].successor[i] != NONE) {
                struct block *successor = &blocks[blocks[b].successor[i]];
                *edge = (struct edge){b, successor->predecessors};
                successor->predecessors = edge++;
            }
    }
}

static uint32_t outermost(struct block *blocks, uint32_t b) {
    uint32_t root = b;
    while (blocks[root].outermost != NONE)
        root = blocks[root].outermost;
    for (uint32_t next; b != root; b = next) {
        next = blocks[b].outermost;
        blocks[b].outermost = root;
    }
    return root;
}

/* Walks back from the branches to the header, and takes each inner loop as one block. */
static void gather_loop(struct layout *layout, uint32_t header) {
    struct block *blocks = layout->blocks;
    uint32_t depth = 1;
    layout->stack[0] = header;
    while (depth)
        for (struct edge *edge = blocks[layout->stack[--depth]].predecessors; edge; edge = edge->next) {
            uint32_t member = outermost(blocks, edge->from);
            if (blocks[member].rank < blocks[header].rank)
                continue;
            blocks[header].is_header = true;
            if (member != header) {
                blocks[member].header = blocks[member].outermost = header;
                layout->stack[depth++] = member;
            }
        }
}

static void find_loops(struct layout *layout) {
    for (uint32_t rank = layout->reached; rank--;)
        gather_loop(layout, layout->by_rank[rank]);
    layout->first_outside_loops = NONE;
    for (uint32_t rank = layout->reached; rank--;) {
        struct block *block = &layout->blocks[layout->by_rank[rank]];
        uint32_t *first = block->header == NONE ? &layout->first_outside_loops
                                                : &layout->blocks[block->header].first_member;
        block->next_member = *first;
        *first = layout->by_rank[rank];
    }
}

static void put(struct layout *layout, struct instruction instruction) {
    *APPEND(layout->pool, layout->new.instructions, layout->new.count) = instruction;
}

/* Until all are placed, a branch names a block, with `offset` set if it means that block's latch. */
static void put_branch(struct layout *layout, struct instruction branch, uint32_t from, uint32_t to) {
    const struct block *target = &layout->blocks[to];
    branch.op = OP_BRANCH;
    branch.target = to;
    branch.offset = target->is_header && target->latch == NONE && target->rank <= layout->blocks[from].rank;
    put(layout, branch);
}

/* `next` is where falling off the end leads: a block, or the header whose latch follows. */
static void put_block(struct layout *layout, uint32_t b, uint32_t next) {
    struct block *block = &layout->blocks[b];
    block->address = layout->new.count;
    for (uint32_t i = block->start; i < block->end; i++)
        put(layout, layout->old.instructions[i]);
    uint32_t otherwise = block->successor[0], taken = block->successor[1];
    if (taken != NONE) {
        struct instruction branch = layout->old.instructions[block->end];
        if (taken == next) {
            branch.mode = !branch.mode;
            taken = otherwise;
            otherwise = next;
        }
        put_branch(layout, branch, b, taken);
    }
    if (otherwise != NONE && otherwise != next)
        put_branch(layout, (struct instruction){0}, b, otherwise);
}

static void put_blocks(struct layout *layout) {
    struct block *blocks = layout->blocks;
    for (uint32_t b = layout->first_outside_loops; b != NONE;) {
        if (blocks[b].first_member != NONE) {
            put_block(layout, b, blocks[b].first_member);
            b = blocks[b].first_member;
            continue;
        }
        bool has_next = blocks[b].next_member != NONE;
        put_block(layout, b, blocks[b].is_header ? b : has_next ? blocks[b].next_member : blocks[b].header);
        for (;; b = blocks[b].header) {
            if (blocks[b].is_header) {
                blocks[b].latch = layout->new.count;
                put(layout, (struct instruction){.op = OP_BRANCH, .target = b});
            }
            if (blocks[b].next_member != NONE || blocks[b].header == NONE)
                break;
        }
        b = blocks[b].next_member;
    }
}

static void resolve_branches(struct layout *layout) {
    uint32_t after_last_poll = 0;
    for (uint32_t i = 0; i < layout->new.count; i++) {
        struct instruction *instruction = &layout->new.instructions[i];
        if (instruction->polls)
            after_last_poll = i + 1;
        if (instruction->op != OP_BRANCH)
            continue;
        const struct block *target = &layout->blocks[instruction->target];
        instruction->target = instruction->offset ? target->latch : target->address;
        instruction->offset = 0;
        instruction->polls = instruction->target < after_last_poll;
    }
}

struct code lay_out(struct pool *pool, struct code code) {
    struct layout layout = {.pool = pool, .old = code};
    find_blocks(&layout);
    layout.by_rank = pool_array(pool, layout.count, sizeof *layout.by_rank);
    layout.stack = pool_array(pool, layout.count, sizeof *layout.stack);
    rank_blocks(&layout);
    find_loops(&layout);
    put_blocks(&layout);
    resolve_branches(&layout);
    return layout.new;
}
