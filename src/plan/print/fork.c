// Listing code once for each value of a choice, and joining what the arms give.
#include "plan/print/tracer.h"

#include "base/checked.h"
#include "ops/facts.h"

static const Tensor IMPOSSIBLE = {.shape = {RANK_UNKNOWN}};

static bool is_same_form(const Tensor *a, const Tensor *b) {
    return shape_equal(&a->shape, &b->shape) &&
           (a->data && b->data ? memcmp(a->data, b->data, tensor_bytes(a)) == 0
                               : a->data == b->data);
}

Traveller traveller_with_forms(Place place, const Choice *choice, const Tensor *forms) {
    Traveller value = {IMPOSSIBLE, place, true};
    const Tensor *first = NULL;
    for (int64_t i = 0; i < choice->count; i++) {
        if (!first && form_can_occur(&forms[i])) {
            value.tensor = *(first = &forms[i]);
        } else if (form_can_occur(&forms[i]) && !is_same_form(first, &forms[i])) {
            value.choice = choice;
            value.forms = forms;
            value.tensor.data = NULL;
            for (int axis = 0; axis < first->shape.rank; axis++) {
                Size *size = &value.tensor.shape.dims[axis];
                *size = int_max(*size, forms[i].shape.dims[axis]);
            }
        }
    }
    return value;
}

unsigned traveller_free_axes(const Traveller *value) {
    unsigned axes = 0, all = (1u << int_max(value->tensor.shape.rank, 0)) - 1;
    for (int64_t i = 0; value->choice && i < value->choice->count && axes != all; i++) {
        for (int axis = 0; axis < value->forms[i].shape.rank; axis++) {
            axes |= (unsigned)(value->forms[i].shape.dims[axis] != value->tensor.shape.dims[axis])
                    << axis;
        }
    }
    return axes;
}

bool traveller_is_known(const Traveller *value) {
    for (int64_t i = 0; value->choice && i < value->choice->count; i++) {
        if (form_can_occur(&value->forms[i]) && !value->forms[i].data) {
            return false;
        }
    }
    return value->choice || value->tensor.data;
}

Choice *tracer_new_choice(Tracer *t, int64_t count) {
    Choice *choice = NEW(t->scratch, Choice);
    *choice = (Choice){tracer_allocate(t, DT_I64, &SCALAR_SHAPE).place, count};
    return choice;
}

Traveller tracer_first_rows(Tracer *t, Traveller *whole, const Traveller *count) {
    Tensor *forms = NEW_ARRAY(t->scratch, Tensor, count->choice->count);
    for (int64_t i = 0; i < count->choice->count; i++) {
        int64_t rows = form_can_occur(&count->forms[i]) ? *(int64_t *)count->forms[i].data : -1;
        forms[i] = (Tensor){whole->tensor.dtype, whole->tensor.shape};
        forms[i].shape.dims[0] = rows;
        forms[i] = rows >= 0 && rows <= whole->tensor.shape.dims[0] ? forms[i] : IMPOSSIBLE;
    }
    return traveller_with_forms(tracer_place(t, whole), count->choice, forms);
}

// ---- Joins ----

typedef struct Arrival {
    Traveller *results; // NULL where the arm fails
    size_t jump;
} Arrival;

struct Join {
    const Op *op;
    int result_count;
    Traveller *homes; // NULL until an arm succeeds
    ARRAY(Arrival) arrivals;
    const char *fault;
};

Join *join_create(Tracer *t, const Op *op, int result_count) {
    Join *join = NEW(t->scratch, Join);
    *join = (Join){op, result_count};
    return join;
}

typedef struct Attempt {
    Tracer *tracer;
    Arm *arm;
    Traveller *inputs, *results;
    void *context;
} Attempt;

static Status attempt_arm(void *context) {
    Attempt *a = context;
    a->results = a->arm(a->tracer, a->inputs, a->context);
    return OK;
}

Traveller *tracer_try(Tracer *t, Arm *arm, Traveller *inputs, void *context, const char **fault) {
    Attempt attempt = {t, arm, inputs, .context = context};
    int depth = t->depth;
    Scope *scope = t->scope;
    size_t start = t->listing->plan.count;
    scope_open(t);
    Status status = status_protect(attempt_arm, &attempt);
    t->depth = depth;
    t->scope = scope;
    if (rn_status_code(status) != RN_INVALID_ARGUMENT) {
        status_unwind_if(status);
        return attempt.results;
    }
    *fault = *fault ? *fault : arena_printf(t->scratch, "%s", rn_status_message(status));
    rn_status_free(status);
    if (start == t->listing->plan.count) {
        tracer_command(t, PLAN_FAIL, NULL);
    }
    t->listing->plan.at[start] = PLAN_FAIL;
    return NULL;
}

void join_add_arm(Tracer *t, Join *join, Arm *arm, Traveller *inputs, void *context) {
    const Traveller *given = tracer_try(t, arm, inputs, context, &join->fault);
    if (!given) {
        ARRAY_PUSH(t->scratch, join->arrivals, (Arrival){0});
        return;
    }
    Traveller *results = NEW_ARRAY(t->scratch, Traveller, join->result_count + 1);
    bool is_first = !join->homes;
    join->homes = is_first ? NEW_ARRAY(t->scratch, Traveller, join->result_count + 1) : join->homes;
    for (int i = 0; i < join->result_count; i++) {
        results[i] = given[i];
        const Tensor *largest = &results[i].tensor;
        if (is_first) {
            join->homes[i] = tracer_allocate(t, largest->dtype, &largest->shape);
        }
        if (largest->shape.rank != join->homes[i].tensor.shape.rank) {
            trace_refuse(join->op, "the rank of a value that it gives depends on data");
        }
        tracer_reshape(t, &join->homes[i], &largest->shape);
        tracer_copy(t, NULL, join->homes[i].place, &results[i]);
        if (!dtype_is_integer(largest->dtype) || shape_count(&largest->shape) > MAX_FACTS) {
            results[i].tensor.data = NULL; // no size comes of it
        }
    }
    ARRAY_PUSH(t->scratch, join->arrivals, (Arrival){results, tracer_jump(t, PLAN_JUMP, NULL)});
}

static const Traveller *arrived(const Join *join, size_t arm, int result) {
    const Traveller *results = join->arrivals.at[arm].results;
    return results ? &results[result] : NULL;
}

// The result's forms, where they follow one choice that was made before the arms, or none.
static bool merge_alike(Tracer *t, const Join *join, int result, Traveller *merged) {
    static const Choice no_choice = {.count = 1};
    const Choice *choice = NULL;
    Tensor *forms = NULL;
    for (size_t arm = 0; arm < join->arrivals.count; arm++) {
        const Traveller *value = arrived(join, arm, result);
        choice = value && value->choice ? value->choice : choice;
    }
    choice = choice ? choice : &no_choice;
    for (size_t arm = 0; arm < join->arrivals.count; arm++) {
        const Traveller *value = arrived(join, arm, result);
        if (value && choice != (value->choice ? value->choice : &no_choice)) {
            return false;
        }
        bool is_first = value && !forms;
        forms = is_first ? NEW_ARRAY(t->scratch, Tensor, choice->count) : forms;
        for (int64_t i = 0; value && i < choice->count; i++) {
            const Tensor *form = value->choice ? &value->forms[i] : &value->tensor;
            if (is_first || !form_can_occur(&forms[i])) {
                forms[i] = *form;
            } else if (form_can_occur(form) && !is_same_form(form, &forms[i])) {
                return false;
            }
        }
    }
    *merged = traveller_with_forms(join->homes[result].place, choice, forms);
    return true;
}

// The forms of every arm in turn.
static Tensor *list_forms(Tracer *t, const Join *join, int result, int64_t *count) {
    ARRAY(Tensor) forms = {0};
    for (size_t arm = 0; arm < join->arrivals.count; arm++) {
        const Traveller *value = arrived(join, arm, result);
        for (int64_t i = 0; i < (value && value->choice ? value->choice->count : 1); i++) {
            ARRAY_PUSH(t->scratch, forms,
                       !value          ? IMPOSSIBLE
                       : value->choice ? value->forms[i]
                                       : value->tensor);
        }
    }
    *count = (int64_t)forms.count;
    return forms.at;
}

static bool chooses_alike(const Join *join, int one, int other) {
    for (size_t arm = 0; arm < join->arrivals.count; arm++) {
        if (arrived(join, arm, one) &&
            arrived(join, arm, one)->choice != arrived(join, arm, other)->choice) {
            return false;
        }
    }
    return true;
}

// Sends each arm through a stub that sets the choice to its form's place in list_forms().
static void number_forms(Tracer *t, Join *join, int result, const Choice *choice) {
    int64_t first = 0;
    for (size_t arm = 0; arm < join->arrivals.count; arm++) {
        const Traveller *value = arrived(join, arm, result);
        if (value) {
            tracer_land(t, join->arrivals.at[arm].jump);
            Traveller number = tracer_integer(t, first);
            if (value->choice) {
                tracer_scale(t, choice->place, value->choice, 1, first);
            } else {
                tracer_copy(t, NULL, choice->place, &number);
            }
            join->arrivals.at[arm].jump = tracer_jump(t, PLAN_JUMP, NULL);
        }
        first += value && value->choice ? value->choice->count : 1;
    }
}

Traveller *join_finish(Tracer *t, Join *join, const Choice *choice) {
    if (!join->homes) {
        status_unwind(fail(RN_INVALID_ARGUMENT, "%s", join->fault ? join->fault : "no size suits"));
    }
    Traveller *results = NEW_ARRAY(t->scratch, Traveller, join->result_count + 1);
    const Choice **made = NEW_ARRAY(t->scratch, const Choice *, join->result_count + 1);
    for (int i = 0; i < join->result_count; i++) {
        if (merge_alike(t, join, i, &results[i])) {
            continue;
        }
        int64_t count;
        const Tensor *forms = list_forms(t, join, i, &count);
        made[i] = choice && choice->count == count ? choice : NULL;
        for (int j = 0; j < i && !made[i]; j++) {
            made[i] = made[j] && chooses_alike(join, i, j) ? made[j] : NULL;
        }
        if (!made[i]) {
            made[i] = tracer_new_choice(t, count);
            number_forms(t, join, i, made[i]);
        }
        results[i] = traveller_with_forms(join->homes[i].place, made[i], forms);
    }
    for (size_t arm = 0; arm < join->arrivals.count; arm++) {
        if (join->arrivals.at[arm].results) {
            tracer_land(t, join->arrivals.at[arm].jump);
        }
    }
    return results;
}

// ---- Forks ----

typedef struct Fork {
    const Op *op;
    int input_count, result_count;
    Arm *arm;
    void *context;
} Fork;

static Traveller *fork_further(Tracer *t, Traveller *inputs, void *context) {
    const Fork *f = context;
    for (int i = 0; i < f->input_count; i++) {
        if (!form_can_occur(&inputs[i].tensor)) {
            status_unwind(node_fault(fail(RN_INVALID_ARGUMENT, "no size suits it"), f->op));
        }
    }
    return tracer_fork(t, f->op, inputs, f->input_count, f->result_count, f->arm, f->context);
}

Traveller *tracer_fork(Tracer *t, const Op *op, Traveller *inputs, int input_count,
                       int result_count, Arm *arm, void *context) {
    const Choice *choice = NULL;
    for (int i = 0; i < input_count && !choice; i++) {
        choice = inputs[i].choice;
    }
    if (!choice) {
        return arm(t, inputs, context);
    }
    tracer_command(t, PLAN_SWITCH, op);
    tracer_add_place(t, choice->place);
    size_t targets = t->listing->plan.count;
    for (int64_t value = 0; value < choice->count; value++) {
        listing_add_word(t->listing, 0);
    }
    Fork fork = {op, input_count, result_count, arm, context};
    Join *join = join_create(t, op, result_count);
    Traveller *chosen = NEW_ARRAY(t->scratch, Traveller, input_count);
    for (int64_t value = 0; value < choice->count; value++) {
        for (int i = 0; i < input_count; i++) {
            chosen[i] = inputs[i].choice != choice
                            ? inputs[i]
                            : (Traveller){inputs[i].forms[value], inputs[i].place, true};
        }
        tracer_land(t, targets + (size_t)value);
        join_add_arm(t, join, fork_further, chosen, &fork);
    }
    return join_finish(t, join, choice);
}
