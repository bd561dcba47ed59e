// TF_TString, whose layout callers' inline functions share with us.
#pragma once

#include "api.h"

enum { STRING_SMALL, STRING_LARGE, STRING_OFFSET, STRING_VIEW };

// The low two bits of the first byte give the form, and the bits above them the size.
typedef union TF_TString {
    struct {
        uint8_t size;
        char data[3 * sizeof(size_t) - 1];
    } small;
    struct {
        size_t size, capacity;
        char *data;
    } large;
    struct {
        uint32_t size, offset; // from this string
    } offset;
    struct {
        size_t size;
        const char *data;
    } view;
} TF_TString;

TF_API void TF_StringDealloc(TF_TString *string);
String tstring_view(const TF_TString *string);
// Returns whether there was memory for the copy.
bool tstring_assign(TF_TString *string, String value);
