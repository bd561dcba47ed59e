// Binds a map: merges the axes that all operands step through alike, and cuts the rest into runs.
#include "base/checked.h"
#include "ops/elementwise/map_code.h"
#include "ops/movement/movement.h"

// Rows at least this long are runs by themselves; shorter ones are joined.
enum { LONG_ROW = 192 };

typedef struct MapCall {
    MapParams params;
    MapOperand operands[MAP_MAX_OPERANDS];
    MapStep room_for_steps[MAP_MAX_STEPS];
} MapCall;

Status prepare_map(Preparation *p, const void **prepared) {
    *prepared = map_translate(p->arena, p->op);
    return OK;
}

static int axes_above_one(const Shape *shape) {
    int count = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        count += shape->dims[axis] > 1;
    }
    return count;
}

static void merge_axes(MapCall *call, const Shape *shape, const View *views) {
    MapParams *p = &call->params;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->dims[axis];
        if (size == 1) {
            continue;
        }
        bool merges = p->rank > 0;
        for (int i = 0; merges && i < p->operand_count; i++) {
            merges = call->operands[i].strides[p->rank - 1] == size * views[i].strides[axis];
        }
        p->rank += !merges;
        p->dims[p->rank - 1] = merges ? p->dims[p->rank - 1] * size : size;
        for (int i = 0; i < p->operand_count; i++) {
            call->operands[i].strides[p->rank - 1] = views[i].strides[axis];
        }
    }
    if (p->rank < 2) {
        p->dims[1] = p->rank ? p->dims[0] : 1;
        p->dims[0] = 1;
        for (int i = 0; i < p->operand_count; i++) {
            call->operands[i].strides[1] = p->rank ? call->operands[i].strides[0] : 1;
        }
        p->rank = 2;
    }
}

// Whether rows are better run where they lie than copied together.
static bool runs_by_rows(const MapCall *call, int lanes) {
    const MapParams *p = &call->params;
    int width = p->dims[p->rank - 1];
    bool copies = false;
    for (int i = 0; i < p->operand_count; i++) {
        const int32_t *strides = &call->operands[i].strides[p->rank - 2];
        if (strides[1] != 0 && strides[1] != 1 && width * 4 <= MAP_RUN) {
            return p->dims[p->rank - 2] == 1;
        }
        copies |= strides[0] != 0 && (strides[0] != width || strides[1] != 1);
    }
    return p->dims[p->rank - 2] == 1 || width > MAP_RUN / 2 ||
           (copies && (width >= LONG_ROW || width % (8 * lanes) == 0));
}

// Whether short rows can be run where they lie, four at a time, where joining would copy them.
static bool runs_upright(const MapCall *call, const MapCode *code, int lanes) {
    const MapParams *p = &call->params;
    int width = p->dims[p->rank - 1];
    bool fits = code->kernel == KERNEL_map && p->dims[p->rank - 2] % MAP_UPRIGHT_ROWS == 0 &&
                width % lanes == 0 && width >= 2 * lanes && width < 2 * LONG_ROW;
    bool copies = false;
    for (int i = 0; i < p->operand_count; i++) {
        const int32_t *strides = &call->operands[i].strides[p->rank - 2];
        // Rows that are a multiple of 4 KiB apart would evict each other.
        fits &= (strides[1] == 0 || strides[1] == 1) && (strides[0] == 0 || strides[0] % 1024 != 0);
        copies |= strides[0] != 0 && strides[0] != width * strides[1];
    }
    return fits && (copies || p->dims[p->rank - 2] * width < 2 * MAP_RUN);
}

// Returns the bytes of scratch.
static size_t choose_runs(MapCall *call, const MapCode *code, int lanes) {
    MapParams *p = &call->params;
    int width = p->dims[p->rank - 1];
    p->run_columns = int_min(width, MAP_RUN);
    p->run_rows = 1;
    p->is_upright = runs_upright(call, code, lanes);
    if (p->is_upright) {
        p->run_rows = MAP_UPRIGHT_ROWS;
    } else if (!runs_by_rows(call, lanes)) {
        int most = MAP_RUN / width, whole = MAP_BLOCK / int_min(width & -width, MAP_BLOCK);
        p->run_rows = most < whole ? most : most / whole * whole;
    }
    p->is_flat = p->dims[0] == 1;
    size_t scratch = (size_t)(p->slot_count - p->operand_count) * MAP_BLOCK * 4;
    for (int i = 0; i < p->operand_count; i++) {
        MapOperand *operand = &call->operands[i];
        const int32_t *strides = &operand->strides[p->rank - 2];
        bool regular = p->is_upright || p->run_rows == 1 || strides[0] == width * strides[1];
        bool spreads = code->kernel == KERNEL_map;
        operand->access = regular && strides[1] == 1              ? MAP_DIRECT
                          : regular && strides[1] == 0 && spreads ? MAP_UNIFORM
                                                                  : MAP_STAGED;
        operand->access = operand->widens ? MAP_UNIFORM : operand->access;
        p->is_flat &= operand->access != MAP_STAGED;
        scratch += operand->access == MAP_STAGED ? MAP_RUN * operand->element_size : MAP_BLOCK * 4;
    }
    return scratch;
}

static const View *bind_map_result(Binder *binder, const MapCode *code, int result) {
    size_t size = dtype_size(binder->types->results[result].dtype);
    for (int input = 0; input < binder->op->operand_count; input++) {
        bool is_spent = code->may_overwrite[result] >> input & 1;
        if (is_spent && dtype_size(binder->types->operands[input]->dtype) == size) {
            const View *view = bind_result_over(binder, result, input);
            if (view) {
                return view;
            }
        }
    }
    return bind_result(binder, result);
}

bool bind_map(Binder *binder) {
    const MapCode *code = binder->prepared;
    const Shape *shape = &binder->types->results[0].shape;
    if (!code || axes_above_one(shape) > MAP_MAX_RANK) {
        return false;
    }
    int inputs = binder->op->operand_count, operands = inputs + binder->op->result_count;
    MapCall call;
    MapParams *p = &call.params;
    *p = (MapParams){inputs, operands, code->slot_count, code->step_count};
    View views[MAP_MAX_OPERANDS];
    Ref refs[MAP_MAX_OPERANDS];
    for (int i = 0; i < operands; i++) {
        views[i] = i < inputs ? view_broadcast(bind_view(binder, i), shape)
                              : *bind_map_result(binder, code, i - inputs);
        refs[i] = views[i].ref;
        call.operands[i] = (MapOperand){.element_size = dtype_size(views[i].dtype)};
        if (code->widened >> i & 1) {
            call.operands[i].widens = dtype_is_signed(views[i].dtype) ? -1 : 1;
        }
    }
    merge_axes(&call, shape, views);
    size_t scratch = choose_runs(&call, code, binder->machine->lanes);
    size_t steps_at = sizeof *p + operands * sizeof(MapOperand);
    size_t steps_size = code->step_count * code->step_size;
    memcpy((char *)&call + steps_at, code->steps, steps_size);
    int64_t count = shape_count(shape), height = p->dims[p->rank - 2], width = p->dims[p->rank - 1];
    bind_step(binder, &(StepSpec){code->kernel, &call, steps_at + steps_size, refs, operands,
                                  count / height / width * divide_up(height, p->run_rows) *
                                      divide_up(width, p->run_columns),
                                  scratch, (double)count * code->cycles / binder->machine->lanes});
    return true;
}

bool map_step_is_dense(const StepSpec *step) {
    const MapCall *call = step->params;
    bool is_dense = step->tasks > 0 && step->kernel == KERNEL_map && call->params.is_flat;
    for (int i = 0; is_dense && i < call->params.operand_count; i++) {
        is_dense = call->operands[i].access == MAP_DIRECT;
    }
    return is_dense;
}
