// The elements of tensors of strings.
#include "tstring.h"

TF_API int TF_StringGetType(const TF_TString *string) {
    return string->small.size & 3;
}

String tstring_view(const TF_TString *string) {
    switch (TF_StringGetType(string)) {
    case STRING_SMALL:
        return (String){string->small.data, string->small.size >> 2};
    case STRING_LARGE:
        return (String){string->large.data, string->large.size >> 2};
    case STRING_OFFSET:
        return (String){(const char *)string + string->offset.offset, string->offset.size >> 2};
    default:
        return (String){string->view.data, string->view.size >> 2};
    }
}

TF_API void TF_StringInit(TF_TString *string) {
    memset(string, 0, sizeof *string);
}

void TF_StringDealloc(TF_TString *string) {
    if (TF_StringGetType(string) == STRING_LARGE) {
        free(string->large.data);
        TF_StringInit(string);
    }
}

bool tstring_assign(TF_TString *string, String value) {
    TF_TString made;
    TF_StringInit(&made);
    bool is_small = value.size < sizeof made.small.data;
    char *data = is_small ? made.small.data : malloc(value.size + 1);
    if (!data) {
        return false;
    }
    memcpy(data, value.size ? value.data : "", value.size);
    data[value.size] = 0;
    if (is_small) {
        made.small.size = (uint8_t)(value.size << 2);
    } else {
        made.large.size = value.size << 2 | STRING_LARGE;
        made.large.capacity = value.size;
        made.large.data = data;
    }
    TF_StringDealloc(string);
    *string = made;
    return true;
}

TF_API void TF_StringCopy(TF_TString *string, const char *data, size_t size) {
    tstring_assign(string, (String){data, size});
}

TF_API void TF_StringAssignView(TF_TString *string, const char *data, size_t size) {
    TF_StringDealloc(string);
    string->view.size = size << 2 | STRING_VIEW;
    string->view.data = data;
}

TF_API const char *TF_StringGetDataPointer(const TF_TString *string) {
    return tstring_view(string).data;
}

TF_API size_t TF_StringGetSize(const TF_TString *string) {
    return tstring_view(string).size;
}

TF_API size_t TF_StringGetCapacity(const TF_TString *string) {
    int type = TF_StringGetType(string);
    return type == STRING_SMALL   ? sizeof string->small.data - 1
           : type == STRING_LARGE ? string->large.capacity
                                  : 0;
}
