// Faults that stay with one function.
#include "ir/entry.h"

// An rn_code. Without it, the fault is RN_UNSUPPORTED.
#define ENTRY_FAULT_CODE "rn.fault_code"

Status entry_fault(const Op *function) {
    if (!op_attr(function, ENTRY_FAULT)) {
        return OK;
    }
    const Attr *code = op_attr(function, ENTRY_FAULT_CODE);
    bool has_code =
        code && code->kind == ATTR_INT && code->integer > RN_OK && code->integer <= RN_INTERNAL;
    return fail(has_code ? (rn_code)code->integer : RN_UNSUPPORTED, "%s",
                op_string(function, ENTRY_FAULT, "").data);
}

Status entry_keep_fault(Op *function, Status status) {
    if (!status || rn_status_code(status) == RN_EXHAUSTED ||
        rn_status_code(status) == RN_IO_ERROR) {
        return status;
    }
    rn_code code = rn_status_code(status);
    // The status goes first, since what follows may unwind.
    char message[2048] = {0};
    strncpy(message, rn_status_message(status), sizeof message - 1);
    rn_status_free(status);
    Module *module = function->module;
    op_set_attr(function, ENTRY_FAULT, attr_text(module->arena, message));
    op_set_attr(function, ENTRY_FAULT_CODE,
                code == RN_UNSUPPORTED ? NULL : attr_int(module->arena, code));
    op_set_attr(function, ENTRY_OUTPUTS,
                op_attr(function, ENTRY_OUTPUTS) ? attr_array(module->arena, NULL, 0) : NULL);
    op_set_attr(function, "res_attrs", NULL);
    Block *body = op_body(function, 0);
    body->next = NULL;
    function->regions[0].last = body;
    FOR_EACH_OP_REVERSED (op, body) {
        op_erase(op);
    }
    op_insert(op_create(module, &(OpSpec){module->coded[OP_RETURN]}), body, NULL);
    function_update_type(function);
    return OK;
}
