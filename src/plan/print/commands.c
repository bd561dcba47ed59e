// The buffers of a plan that is being traced, and its plain commands.
#include "plan/print/tracer.h"

#include "base/checked.h"

void trace_refuse(const Op *op, const char *reason) {
    status_unwind(fail(RN_UNSUPPORTED, "node \"%s\" (%s) cannot be compiled to C, since %s",
                       op_label(op), op->name->text, reason));
}

void tracer_reshape(Tracer *t, Traveller *value, const Shape *shape) {
    status_unwind_if(shape_check(shape));
    value->tensor.shape = *shape;
    Buffer *buffer = &t->buffers.at[value->place.buffer];
    buffer->bytes = (size_t)int_max((int64_t)buffer->bytes, (int64_t)tensor_bytes(&value->tensor));
}

Traveller tracer_allocate(Tracer *t, DType dtype, const Shape *shape) {
    ARRAY_PUSH(t->scratch, t->buffers,
               (Buffer){BUFFER_TEMPORARY, .index = t->depth, .first_step = -1});
    Traveller value = {{dtype}, {PLAN_BASE_WORKSPACE, (int)t->buffers.count - 1}, true};
    tracer_reshape(t, &value, shape);
    return value;
}

Traveller tracer_integer(Tracer *t, int64_t value) {
    return (Traveller){{DT_I64, SCALAR_SHAPE, arena_copy(t->scratch, &value, sizeof value)}};
}

int tracer_position(const Tracer *t) {
    return (int)(t->listing->lines.count - t->first_line);
}

void tracer_command(Tracer *t, PlanCommand command, const Op *op) {
    listing_start_line(t->listing, command, op ? op_label(op) : NULL, NULL);
}

void tracer_add_place(Tracer *t, Place place) {
    listing_add_word(t->listing, place.base);
    if (place.buffer) {
        Buffer *buffer = &t->buffers.at[place.buffer];
        buffer->last_step = tracer_position(t) - 1;
        buffer->first_step = buffer->first_step < 0 ? buffer->last_step : buffer->first_step;
        ARRAY_PUSH(t->scratch, t->relocations, (Relocation){t->listing->plan.count, place.buffer});
    }
    listing_add_word(t->listing, place.offset);
}

Place tracer_place(Tracer *t, Traveller *value) {
    if (!value->is_placed && dtype_is_plain(value->tensor.dtype)) {
        const Tensor *tensor = &value->tensor;
        value->place = (Place){PLAN_BASE_DATA, 0,
                               listing_add_data(t->listing, tensor->data, tensor_bytes(tensor),
                                                dtype_part_size(tensor->dtype))};
        value->is_placed = true;
    }
    return value->place;
}

size_t tracer_jump(Tracer *t, PlanCommand command, const Op *op) {
    tracer_command(t, command, op);
    listing_add_word(t->listing, 0);
    return t->listing->plan.count - 1;
}

void tracer_land(Tracer *t, size_t jump) {
    t->listing->plan.at[jump] = (uint32_t)t->listing->plan.count;
}

static bool is_same_place(Place a, Place b) {
    return a.base == b.base && a.buffer == b.buffer && a.offset == b.offset;
}

void tracer_copy_bytes(Tracer *t, const Op *op, Place to, Place from, size_t bytes) {
    if (bytes && !is_same_place(to, from)) {
        tracer_command(t, PLAN_COPY, op);
        tracer_add_place(t, to);
        tracer_add_place(t, from);
        listing_add_word(t->listing, bytes);
    }
}

int64_t measure_size(const Tensor *form, int axis) {
    return form->shape.dims[axis];
}

int64_t measure_count(const Tensor *form, int axis) {
    return shape_product(&form->shape, axis, form->shape.rank);
}

static int64_t measure_bytes(const Tensor *form, int axis) {
    return measure_count(form, axis) * (int64_t)dtype_size(form->dtype);
}

void tracer_copy(Tracer *t, const Op *op, Place to, Traveller *from) {
    if (!dtype_is_plain(from->tensor.dtype)) {
        return;
    }
    if (!traveller_free_axes(from)) {
        tracer_copy_bytes(t, op, to, tracer_place(t, from), tensor_bytes(&from->tensor));
        return;
    }
    Place bytes = tracer_measure(t, from, measure_bytes, 0);
    tracer_command(t, PLAN_COPY_SOME, op);
    tracer_add_place(t, to);
    tracer_add_place(t, from->place);
    tracer_add_place(t, bytes);
}

void tracer_scale(Tracer *t, Place to, const Choice *choice, int64_t scale, int64_t offset) {
    tracer_command(t, PLAN_SCALE, NULL);
    tracer_add_place(t, to);
    tracer_add_place(t, choice->place);
    listing_add_word(t->listing, (uint64_t)scale);
    listing_add_word(t->listing, (uint64_t)offset);
}

Place tracer_measure(Tracer *t, const Traveller *value, Measure *measure, int axis) {
    if (!value->choice) {
        Traveller constant = tracer_integer(t, measure(&value->tensor, axis));
        return tracer_place(t, &constant);
    }
    int64_t count = value->choice->count;
    int64_t *table = NEW_ARRAY(t->listing->arena, int64_t, count);
    bool is_line = true;
    for (int64_t i = 0; i < count; i++) {
        bool can_occur = form_can_occur(&value->forms[i]);
        table[i] = can_occur ? measure(&value->forms[i], axis) : 0;
        is_line &= !can_occur || i == 0 ||
                   (table[1] >= table[0] && table[i] == table[0] + i * (table[1] - table[0]));
    }
    Place result = tracer_allocate(t, DT_I64, &SCALAR_SHAPE).place;
    if (is_line && table[1] >= table[0]) {
        tracer_scale(t, result, value->choice, table[1] - table[0], table[0]);
        return result;
    }
    tracer_command(t, PLAN_LOOK_UP, NULL);
    tracer_add_place(t, result);
    tracer_add_place(t, value->choice->place);
    tracer_add_place(t, tracer_place(t, &(Traveller){{DT_I64, SHAPE(count), table}}));
    return result;
}
