// Collecting the words, parameters and data of plans.
#include "plan/print/listing.h"

#include "base/checked.h"
#include "base/pages.h"

enum {
    MAX_PLAN_WORDS = 1 << 24,
    HASHED_BYTES = 1 << 10, // of a constant, to find its equals
};

static bool is_same(const Datum *datum, const void *data, size_t bytes) {
    return datum->data == data || memcmp(datum->data, data, bytes) == 0;
}

size_t listing_add_data(Listing *listing, const void *data, size_t bytes, size_t element_size) {
    uint64_t key[] = {bytes, element_size,
                      hash_bytes(data, (size_t)int_min((int64_t)bytes, HASHED_BYTES), 0), 0};
    for (;; key[3]++) {
        size_t index = (size_t)table_get(&listing->data_index, KEY_OF(key));
        if (!index) {
            break;
        }
        if (is_same(&listing->data.at[index - 1], data, bytes)) {
            return listing->data.at[index - 1].offset;
        }
    }
    size_t alignment = bytes >= CACHE_LINE ? CACHE_LINE : sizeof(int64_t);
    Datum datum = {bytes <= HASHED_BYTES ? arena_copy(listing->arena, data, bytes) : data, bytes,
                   element_size,
                   (size_t)round_up((int64_t)listing->data_bytes, (int64_t)alignment)};
    listing->borrowed_count += datum.data == data;
    listing->data_bytes = datum.offset + bytes;
    ARRAY_PUSH(listing->arena, listing->data, datum);
    table_set(&listing->data_index, KEY_OF(key), (void *)listing->data.count);
    return datum.offset;
}

static void check_room(const Listing *listing) {
    if (listing->plan.count + listing->parameters.count > MAX_PLAN_WORDS) {
        status_unwind(
            fail(RN_EXHAUSTED,
                 "the plans for all sizes take more than %d MB; narrow them with --shape or "
                 "--max-size",
                 (int)(MAX_PLAN_WORDS * sizeof(uint32_t) >> 20)));
    }
}

uint32_t listing_add_parameters(Listing *listing, const void *parameters, size_t bytes) {
    TableEntry *entry = table_entry(&listing->parameter_index, (String){parameters, bytes});
    if (!entry->value) {
        entry->value = (void *)(listing->parameters.count + 1);
        for (size_t at = 0; at < bytes; at += sizeof(uint32_t)) {
            uint32_t word;
            memcpy(&word, (const char *)parameters + at, sizeof word);
            ARRAY_PUSH(listing->arena, listing->parameters, word);
        }
        check_room(listing);
    }
    return (uint32_t)((size_t)entry->value - 1);
}

uint32_t listing_add_kernel(Listing *listing, KernelId kernel) {
    uint32_t index = 0;
    while (index < listing->kernels.count && listing->kernels.at[index] != kernel) {
        index++;
    }
    if (index == listing->kernels.count) {
        ARRAY_PUSH(listing->arena, listing->kernels, kernel);
    }
    return index;
}

void listing_add_word(Listing *listing, uint64_t word) {
    if (word > UINT32_MAX) {
        status_unwind(fail(RN_EXHAUSTED, "compiled weights and workspace must each be under 4 GB"));
    }
    ARRAY_PUSH(listing->arena, listing->plan, (uint32_t)word);
    check_room(listing);
}

void listing_start_line(Listing *listing, PlanCommand command, const char *node,
                        const char *kernel) {
    ARRAY_PUSH(listing->arena, listing->lines, (Line){listing->plan.count, node, kernel});
    listing_add_word(listing, command);
}

typedef struct Variable {
    Tensor initial;
    size_t offset;
} Variable;

bool listing_add_variable(Listing *listing, const Op *op, const Tensor *value, size_t *offset) {
    String name = op_string(op, "name", "");
    Variable *variable = table_get(&listing->variables, name);
    if (!variable) {
        const Tensor *initial = listing->initial ? state_variable(listing->initial, name) : NULL;
        if (!initial && listing->initial && !op_bool(op, "starts_at_zero", false)) {
            return false;
        }
        variable = NEW(listing->arena, Variable);
        *variable = (Variable){initial ? *initial : *value, listing->state_bytes};
        size_t bytes = tensor_bytes(&variable->initial);
        variable->initial.data = initial ? initial->data : NEW_ARRAY(listing->arena, char, bytes);
        listing->state_bytes += (size_t)round_up((int64_t)bytes, CACHE_LINE);
        table_set(&listing->variables, name, variable);
    }
    *offset = variable->offset;
    return variable->initial.dtype == value->dtype &&
           shape_equal(&variable->initial.shape, &value->shape);
}

void listing_finish(Listing *listing) {
    listing->init_start = (uint32_t)listing->plan.count;
    for (size_t i = 0; i < listing->variables.entries.count; i++) {
        const TableEntry *entry = &listing->variables.entries.at[i];
        const Variable *variable = entry->value;
        size_t bytes = tensor_bytes(&variable->initial);
        size_t data = listing_add_data(listing, variable->initial.data, bytes,
                                       dtype_part_size(variable->initial.dtype));
        uint64_t words[] = {PLAN_BASE_STATE, variable->offset, PLAN_BASE_DATA, data, bytes};
        listing_start_line(listing, PLAN_COPY, entry->key.data, NULL);
        for (size_t j = 0; j < COUNT_OF(words); j++) {
            listing_add_word(listing, words[j]);
        }
    }
    listing_start_line(listing, PLAN_END, NULL, NULL);
}

Listing *listing_create(Arena *arena, const Planner *planner, const State *initial,
                        int64_t max_size) {
    Listing *listing = NEW(arena, Listing);
    Table empty = {.arena = arena};
    *listing = (Listing){arena,
                         planner,
                         initial,
                         max_size,
                         .base_count = PLAN_BASE_FIRST_FREE,
                         .buffer_count = 1,
                         .variables = empty,
                         .parameter_index = empty,
                         .data_index = empty};
    listing_start_line(listing, PLAN_FAIL, NULL, NULL);
    return listing;
}

// ---- What cannot be printed ----

static const char *obstacle(const Routine *routine, const PlanStage *stage, const Node *node) {
    OpCode code = op_code(node->op);
    for (int i = 0; code != OP_ASSERT && i < node->operand_count + node->op->result_count; i++) {
        int slot = i < node->operand_count ? node->operands[i]
                                           : node->first_result + i - node->operand_count;
        DType dtype = routine->slots.at[slot].type->dtype;
        if (!dtype_is_plain(dtype) && !node->op->region_count) {
            return dtype == DT_STRING ? "works on strings" : "works on a list that stays dynamic";
        }
    }
    if (stage->kind == STAGE_DYNAMIC) {
        return "has a size that depends on data";
    }
    bool is_printed = node->at_bind || node->def->bind || node->op->region_count ||
                      code == OP_ASSERT || code == OP_VARIABLE_READ || code == OP_VARIABLE_WRITE;
    return is_printed ? NULL : "has no freestanding kernel";
}

static void list_obstacles(const Routine *routine, Text *text) {
    for (size_t i = 0; i < routine->stages.count; i++) {
        const PlanStage *stage = &routine->stages.at[i];
        for (int j = stage->first; j < stage->end; j++) {
            const Node *node = &routine->nodes.at[j];
            const char *reason = obstacle(routine, stage, node);
            if (reason) {
                text_printf(text, "\n  node \"%s\" (%s) %s", op_label(node->op), node->def->name,
                            reason);
            }
            for (int region = 0; region < node->op->region_count; region++) {
                list_obstacles(node->regions[region], text);
            }
        }
    }
}

Status listing_check(Arena *scratch, const Routine *routine) {
    Text text = {.arena = scratch};
    list_obstacles(routine, &text);
    return listing_refusal(&text);
}

Status listing_refusal(Text *nodes) {
    REQUIRE(
        nodes->size == 0, RN_UNSUPPORTED,
        "some nodes cannot be compiled to C; leave them out with --feed and --fetch, or run the "
        "model with the library:%s",
        text_string(nodes));
    return OK;
}
