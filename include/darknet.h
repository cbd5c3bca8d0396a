/* The part of Darknet's C interface that detects, in Stoker's libdarknet. docs/library.md is its manual.
 *
 * Where Darknet would end the process, these functions print the cause on standard error and return a null
 * pointer, an empty image or no detections. The next call works. */

#ifndef STOKER_DARKNET_H
#define STOKER_DARKNET_H

/* Programs that were written for Darknet's header count on these. */
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef LIB_API
#if !defined(_WIN32)
#define LIB_API __attribute__((visibility("default")))
#elif defined(STOKER_BUILDING_LIBRARY)
#define LIB_API __declspec(dllexport)
#else
#define LIB_API __declspec(dllimport)
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Not in Darknet: the cause of the calling thread's latest failure, or "". */
LIB_API const char* darknet_last_error(void);

/* ---- Images ---- */

/* One plane for each channel, red first, with values from 0 to 1. */
typedef struct image {
    int w, h, c;
    float* data;
} image;

/* Filled with 0. */
LIB_API image make_image(int w, int h, int c);
/* Resized, unless `w` or `h` is 0. */
LIB_API image load_image_color(const char* filename, int w, int h);
/* From rows of interleaved bytes, without padding. */
LIB_API void copy_image_from_bytes(image im, const char* bytes);
/* Swaps red and blue, in place. */
LIB_API void rgbgr_image(image im);
LIB_API image resize_image(image im, int w, int h);
/* Keeps the aspect ratio, on a grey field. */
LIB_API image letterbox_image(image im, int w, int h);
/* Beyond an edge, the edge's pixels repeat. */
LIB_API image crop_image(image im, int dx, int dy, int w, int h);
LIB_API void free_image(image im);

/* ---- Networks ---- */

typedef enum { DEFAULT_NMS, GREEDY_NMS, DIOU_NMS, CORNERS_NMS } NMS_KIND;

/* These two have only the fields that callers read, and so not Darknet's layout. */
typedef struct layer {
    int w, h, c; /* Of its input. */
    int out_w, out_h, out_c, outputs;
    int classes; /* 0 unless it is a head. */
    NMS_KIND nms_kind;
    float beta_nms;
} layer;

typedef struct network {
    int n; /* The number of layers. */
    layer* layers;
    int w, h, c, batch;
    int letter_box;
    struct stoker_network* state;
} network;

/* The GPU of the networks that are loaded from now on; -1 is the CPU. Without a GPU, it does nothing. */
LIB_API void cuda_set_device(int gpu);

/* With a batch of 1. `clear` matters only to training. */
LIB_API network* load_network(const char* cfg, const char* weights, int clear);
LIB_API network* load_network_custom(const char* cfg, const char* weights, int clear, int batch);
LIB_API void set_batch_network(network* net, int batch);
LIB_API int network_width(network* net);
LIB_API int network_height(network* net);
LIB_API layer* get_network_layer(network* net, int index);
/* As in Darknet, the few bytes of `*net` itself are left for the caller to free(). */
LIB_API void free_network_ptr(network* net);

typedef struct metadata {
    int classes;
    char** names;
} metadata;

/* From a .data file. free_ptrs() frees the names. */
LIB_API metadata get_metadata(const char* file);
LIB_API void free_ptrs(void** pointers, int count);

/* Each returns the last head's output, which is valid until the network's next prediction. */
/* `input` holds net->batch images of the network's size. */
LIB_API float* network_predict_ptr(network* net, const float* input);
LIB_API float* network_predict_image(network* net, image im);
LIB_API float* network_predict_image_letterbox(network* net, image im);

/* ---- Detections ---- */

/* The centre and the size. */
typedef struct box {
    float x, y, w, h;
} box;

typedef struct detection {
    box bbox;
    int classes;
    int best_class_idx; /* -1 if no class is above the threshold. */
    float* prob;        /* For each class, its score, or 0. */
    float* mask;
    float objectness;
    /* These, and `mask`, are always 0. */
    int sort_class;
    float* uc;
    int points;
    float* embeddings;
    int embedding_size;
    float sim;
    int track_id;
} detection;

typedef struct det_num_pair {
    int num;
    detection* dets;
} det_num_pair, *pdet_num_pair;

/* The boxes of the latest prediction, before NMS, for a picture of `w` by `h`. They are in its pixels, or
 * with `relative` in fractions of it. `letter` says that it was letterboxed. `hier` and `map` are unused. */
LIB_API detection* get_network_boxes(network* net, int w, int h, float thresh, float hier, int* map,
                                     int relative, int* num, int letter);
/* As many detections, but empty. */
LIB_API detection* make_network_boxes(network* net, float thresh, int* num);
LIB_API void free_detections(detection* dets, int count);

/* Predicts, and gets each picture's boxes. `images.data` holds `batch_size` images of the network's size,
 * whatever the other fields say. */
LIB_API det_num_pair* network_predict_batch(network* net, image images, int batch_size, int w, int h,
                                            float thresh, float hier, int* map, int relative, int letter);
LIB_API void free_batch_detections(det_num_pair* pairs, int count);

/* NMS sets the losers' scores to 0. The first two work class by class, and the last by objectness. */
LIB_API void do_nms_sort(detection* dets, int total, int classes, float thresh);
LIB_API void diounms_sort(detection* dets, int total, int classes, float thresh, NMS_KIND kind, float beta);
LIB_API void do_nms_obj(detection* dets, int total, int classes, float thresh);

/* One frame in the form of `detector test -out`, to be passed to free(). `filename` may be null. */
LIB_API char* detection_to_json(detection* dets, int total, int classes, char** names, long long frame_id,
                                const char* filename);

/* ---- What is left ---- */

/* Neither has anything to do: the CPU needs no setting up, and no layer is recurrent. */
LIB_API void init_cpu(void);
LIB_API void reset_rnn(network* net);

/* These take a network by value. They are not in the library, so a program that was compiled with Darknet's
 * layout fails to link, rather than crash. */
static inline float* network_predict(network net, const float* input) {
    return network_predict_ptr(&net, input);
}
static inline void free_network(network net) {
    free_network_ptr(&net);
}
/* Loading has done both. */
static inline void fuse_conv_batchnorm(network net) {
    (void)net;
}
static inline void calculate_binary_weights(network net) {
    (void)net;
}

#ifdef __cplusplus
}
#endif

#endif
