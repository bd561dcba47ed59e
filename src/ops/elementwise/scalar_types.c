// Which types each scalar op takes and gives.
#include "ops/elementwise/scalar.h"

static bool takes(ScalarOp op, DType dtype) {
    bool real = dtype_is_integer(dtype) || dtype_is_float(dtype);
    switch (op) {
    case SCALAR_SELECT:
        return true;
    case SCALAR_EQUAL:
    case SCALAR_NOT_EQUAL:
    case SCALAR_ADD:
        return dtype_is_plain(dtype) || dtype == DT_STRING;
    case SCALAR_LESS:
    case SCALAR_LESS_EQUAL:
    case SCALAR_MIN:
    case SCALAR_MAX:
        return real || dtype == DT_BOOL;
    case SCALAR_MUL:
        return dtype_is_plain(dtype);
    case SCALAR_AND:
    case SCALAR_OR:
    case SCALAR_XOR:
    case SCALAR_NOT:
        return dtype_is_integer(dtype) || dtype == DT_BOOL;
    case SCALAR_SHIFT_LEFT:
    case SCALAR_SHIFT_RIGHT:
    case SCALAR_POPCOUNT:
        return dtype_is_integer(dtype);
    case SCALAR_SUB:
    case SCALAR_DIV:
    case SCALAR_POW:
    case SCALAR_NEG:
    case SCALAR_ABS:
    case SCALAR_SIGN:
        return real || dtype_is_complex(dtype);
    case SCALAR_FLOOR_DIV:
    case SCALAR_REM:
    case SCALAR_FLOOR_MOD:
    case SCALAR_FLOOR:
    case SCALAR_CEIL:
    case SCALAR_ROUND:
        return real;
    case SCALAR_COMPLEX:
        return dtype == DT_F32 || dtype == DT_F64;
    case SCALAR_REAL:
    case SCALAR_IMAG:
        return dtype_is_complex(dtype);
    case SCALAR_SIGMOID:
        return dtype_is_float(dtype) || dtype_is_complex(dtype);
    default: // the elementary functions extend to complex numbers
        return dtype_is_float(dtype) ||
               (dtype_is_complex(dtype) && op >= SCALAR_SQRT && op <= SCALAR_ATANH);
    }
}

DType scalar_result_type(ScalarOp op, const DType *operands, DType target) {
    int arity = scalar_arity(op);
    DType dtype = operands[arity - 1];
    if (op == SCALAR_CAST) {
        bool plain = dtype_is_plain(dtype) && dtype_is_plain(target);
        return plain || dtype == target ? target : DT_NONE;
    }
    if (!takes(op, dtype) || (arity > 1 && operands[arity - 2] != dtype)) {
        return DT_NONE;
    }
    switch (op) {
    case SCALAR_SELECT:
        return operands[0] == DT_BOOL ? dtype : DT_NONE;
    case SCALAR_EQUAL:
    case SCALAR_NOT_EQUAL:
    case SCALAR_LESS:
    case SCALAR_LESS_EQUAL:
        return DT_BOOL;
    case SCALAR_ABS:
    case SCALAR_REAL:
    case SCALAR_IMAG:
        return dtype_real_part(dtype);
    case SCALAR_COMPLEX:
        return dtype == DT_F32 ? DT_C64 : DT_C128;
    default:
        return dtype;
    }
}
