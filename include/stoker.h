/* Stoker's C interface, in libstoker. docs/library.md is its manual.
 *
 * No function exits, prints or throws. Any thread may call any of them. Calls on one detector take turns, and
 * several detectors compute at once. All text is UTF-8. */

#ifndef STOKER_H
#define STOKER_H

#include <stddef.h>
#include <stdint.h>

#if !defined(_WIN32)
#define STOKER_API __attribute__((visibility("default")))
#elif defined(STOKER_BUILDING_LIBRARY)
#define STOKER_API __declspec(dllexport)
#else
#define STOKER_API __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The version of the structures below. A detector serves the version that it was opened with, so a
 * program goes on working with later libraries. */
#define STOKER_API_VERSION 1

typedef enum stoker_status {
    STOKER_OK = 0,
    STOKER_BAD_ARGUMENT = 1,  /* A null pointer, a value out of range, or pixels that cannot be a picture. */
    STOKER_FAILED = 2,        /* A file is missing or wrong, or the device cannot be used. */
    STOKER_OUT_OF_MEMORY = 3, /* Of the host. */
    STOKER_WRONG_VERSION = 4  /* The library does not know the options' version. */
} stoker_status;

/* Why the calling thread's latest failed call failed. The text stays until its next failure. */
STOKER_API const char* stoker_last_error(void);

/* The release, such as "0.1.0". */
STOKER_API const char* stoker_version(void);

/* ---- Detectors ---- */

typedef struct stoker_detector stoker_detector;

enum { STOKER_DEVICE_AUTO = 0, STOKER_DEVICE_CPU = 1, STOKER_DEVICE_CUDA = 2 };
enum { STOKER_FP32 = 0, STOKER_BF16 = 1, STOKER_FP16 = 2, STOKER_INT8 = 3 };
enum { STOKER_LOG_NOTE = 0, STOKER_LOG_WARNING = 1 };

/* It is called on the thread that called the library, before that call returns. */
typedef void (*stoker_log_function)(void* context, int32_t level, const char* message);

typedef struct stoker_options {
    int32_t version;   /* STOKER_API_VERSION */
    int32_t device;    /* STOKER_DEVICE_AUTO is a GPU if one can be used. */
    int32_t gpu;       /* Its number, or -1 for the first that can be used. */
    int32_t precision; /* STOKER_FP32 and so on. STOKER_INT8 needs `darknet detector calibrate` first. */
    int32_t threads;   /* Of the CPU; 0 is every core that the process may use. */
    int32_t batch;     /* The pictures of one forward pass; 0 is what suits the device. */
    const char* names; /* A .names or .data file, or a data.yaml. Without one, classes are named by number. */
    stoker_log_function log;
    void* log_context;
} stoker_options;

static inline stoker_options stoker_default_options(void) {
    const stoker_options options = {
        STOKER_API_VERSION, STOKER_DEVICE_AUTO, -1, STOKER_FP32, 0, 1, NULL, NULL, NULL};
    return options;
}

/* After a failure, *detector is null. */
STOKER_API stoker_status stoker_open(const char* cfg, const char* weights, const stoker_options* options,
                                     stoker_detector** detector);
/* No other thread may be using it. Null is allowed. */
STOKER_API void stoker_close(stoker_detector* detector);

STOKER_API int32_t stoker_class_count(const stoker_detector* detector);
/* It lives as long as the detector. Null if there is no such class. */
STOKER_API const char* stoker_class_name(const stoker_detector* detector, int32_t class_id);

/* ---- Detecting ---- */

/* One byte for each channel. Alpha is not used. */
enum { STOKER_RGB = 0, STOKER_BGR = 1, STOKER_RGBA = 2, STOKER_BGRA = 3, STOKER_GREY = 4 };

/* A picture of any size. Its pixels are read where they lie. */
typedef struct stoker_image {
    const void* pixels; /* The top row. */
    int32_t width, height;
    ptrdiff_t stride; /* The bytes from a row to the one below, which may be negative; 0 for no padding. */
    int32_t format;   /* STOKER_RGB and so on */
} stoker_image;

typedef struct stoker_rule {
    float threshold;        /* Only scores above it are reported. */
    float nms_threshold;    /* The overlap above which the weaker of two boxes is dropped; 0 drops none. */
    int32_t class_agnostic; /* Unless it is 0, that also holds between classes. */
} stoker_rule;

/* With the model's own threshold. */
STOKER_API stoker_rule stoker_default_rule(const stoker_detector* detector);

typedef struct stoker_object {
    int32_t class_id;
    float score;
    float left, top, right, bottom; /* In pixels, and within the picture. */
} stoker_object;

typedef struct stoker_results stoker_results;

/* Both take any number of pictures. A null `rule` is the default one. After a failure *results is null,
 * and the detector still works. */
STOKER_API stoker_status stoker_detect(stoker_detector* detector, const stoker_image* images, size_t count,
                                       const stoker_rule* rule, stoker_results** results);
STOKER_API stoker_status stoker_detect_files(stoker_detector* detector, const char* const* files,
                                             size_t count, const stoker_rule* rule, stoker_results** results);

/* What was found in one of the pictures, by falling score. It lives as long as the results. */
STOKER_API const stoker_object* stoker_objects(const stoker_results* results, size_t picture, size_t* count);
/* Results may outlive their detector. Null is allowed. */
STOKER_API void stoker_free_results(stoker_results* results);

#ifdef __cplusplus
}
#endif

#endif
