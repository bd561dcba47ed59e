// The project's only C++: it calls RE2, which is what TensorFlow uses.
#include "ops/host/pattern.h"

#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <new>
#include <re2/re2.h>

struct Pattern : RE2 {
    using RE2::RE2;
};

template <typename Function> static const void *library_of(Function function) {
    const void *address = nullptr; // also the first word of a pointer to a plain member function
    std::memcpy(&address, &function, sizeof address);
    Dl_info info{};
    return dladdr(address, &info) ? info.dli_fbase : nullptr;
}

// The second function is spelt alike in all versions, and the first is not.
bool pattern_library_is_mixed(void) {
    return library_of(&RE2::QuoteMeta) != library_of(&RE2::ProgramSize);
}

Pattern *pattern_compile(rn_string source) try {
    return new Pattern({source.data, source.size}, RE2::Quiet);
} catch (const std::bad_alloc &) {
    return nullptr;
}

const char *pattern_error(const Pattern *pattern) {
    return pattern->ok() ? nullptr : pattern->error().c_str();
}

void pattern_free(void *pattern) {
    delete static_cast<Pattern *>(pattern);
}

int pattern_matches(const Pattern *pattern, rn_string text) try {
    return RE2::FullMatch({text.data, text.size}, *pattern);
} catch (const std::bad_alloc &) {
    return -1;
}

size_t pattern_count(const Pattern *pattern, rn_string text) try {
    size_t count = 0;
    re2::StringPiece found;
    for (size_t at = 0; at <= text.size && pattern->Match({text.data, text.size}, at, text.size,
                                                          RE2::UNANCHORED, &found, 1);
         count++) {
        at = static_cast<size_t>(found.data() - text.data) + found.size() + found.empty();
    }
    return count;
} catch (const std::bad_alloc &) {
    return SIZE_MAX;
}

int pattern_replace(const Pattern *pattern, rn_string text, rn_string rewrite, bool all,
                    rn_string *result) try {
    std::string changed(text.data, text.size);
    re2::StringPiece with(rewrite.data, rewrite.size);
    if (all ? RE2::GlobalReplace(&changed, *pattern, with) == 0
            : !RE2::Replace(&changed, *pattern, with)) {
        return 0;
    }
    void *bytes = std::malloc(changed.size() + 1);
    if (!bytes) {
        return -1;
    }
    *result = {static_cast<char *>(std::memcpy(bytes, changed.c_str(), changed.size() + 1)),
               changed.size()};
    return 1;
} catch (const std::bad_alloc &) {
    return -1;
}
