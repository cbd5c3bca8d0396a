// Darknet's Detector class, and the functions that its C# wrappers call, in Stoker's libdarknet.
// docs/library.md is the manual. Define OPENCV first to have the members that take a cv::Mat.

#ifndef STOKER_YOLO_V2_CLASS_HPP
#define STOKER_YOLO_V2_CLASS_HPP

#ifndef LIB_API
#if !defined(_WIN32)
#define LIB_API __attribute__((visibility("default")))
#elif defined(STOKER_BUILDING_LIBRARY)
#define LIB_API __declspec(dllexport)
#else
#define LIB_API __declspec(dllimport)
#endif
#endif

#define C_SHARP_MAX_OBJECTS 1000

struct bbox_t {
    unsigned int x, y, w, h;  // The top left corner and the size, in pixels.
    float prob;
    unsigned int obj_id;    // The class.
    unsigned int track_id;  // 0 until Detector::tracking_id() sets it.
    unsigned int frames_counter;
    float x_3d, y_3d, z_3d;  // Always NaN.
};

// One plane for each channel, red first, with values from 0 to 1.
struct image_t {
    int h, w, c;
    float* data;
};

struct bbox_t_container {
    struct bbox_t candidates[C_SHARP_MAX_OBJECTS];
};

#ifdef __cplusplus

// Programs that were written for Darknet's header count on all of these.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#ifdef OPENCV
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>
// opencv.hpp includes every module that was built, and Debian installs their headers one by one.
#if __has_include(<opencv2/photo.hpp>) && __has_include(<opencv2/stitching.hpp>)
#include <opencv2/opencv.hpp>
#endif
#if __has_include(<opencv2/highgui.hpp>)
#include <opencv2/highgui.hpp>
#endif
#if __has_include(<opencv2/imgcodecs.hpp>)
#include <opencv2/imgcodecs.hpp>
#endif
#if __has_include(<opencv2/videoio.hpp>)
#include <opencv2/videoio.hpp>
#endif
#endif

// A fault is thrown as a std::runtime_error, and the next call works. The data members lie as Darknet's do,
// so a program that was compiled with its header can use this library.
class Detector {
    std::shared_ptr<void> state_;
    std::deque<std::vector<bbox_t>> history_;  // The latest frame is first.
    std::string cfg_, weights_;

public:
    const int cur_gpu_id;
    float nms = 0.4F;          // 0 turns NMS off.
    bool wait_stream = false;  // Not used.

    // Without a GPU, or with a `gpu_id` of -1, it computes on the CPU.
    LIB_API Detector(std::string cfg, std::string weights, int gpu_id = 0, int batch_size = 1);
    LIB_API ~Detector();

    // Each box comes once, with its best class. As in Darknet, `use_mean` has no effect.
    LIB_API std::vector<bbox_t> detect(std::string file, float thresh = 0.2F, bool use_mean = false);
    LIB_API std::vector<bbox_t> detect(image_t picture, float thresh = 0.2F, bool use_mean = false);
    // `pictures.data` holds `batch_size` images of the network's size. The boxes are for `width` by `height`.
    LIB_API std::vector<std::vector<bbox_t>> detectBatch(image_t pictures, int batch_size, int width,
                                                         int height, float thresh, bool make_nms = true);

    // For a picture that was `width` by `height` before it was resized.
    std::vector<bbox_t> detect_resized(image_t picture, int width, int height, float thresh = 0.2F,
                                       bool use_mean = false) {
        std::vector<bbox_t> boxes = detect(picture, thresh, use_mean);
        const auto scale = [](unsigned int& value, int to, int from) {
            value = static_cast<unsigned int>(static_cast<double>(value) * to / from);
        };
        for (bbox_t& found : boxes) {
            scale(found.x, width, picture.w);
            scale(found.w, width, picture.w);
            scale(found.y, height, picture.h);
            scale(found.h, height, picture.h);
        }
        return boxes;
    }

    static LIB_API image_t load_image(std::string file);
    static LIB_API void free_image(image_t picture);

    LIB_API int get_net_width() const;
    LIB_API int get_net_height() const;
    LIB_API int get_net_color_depth() const;
    // Always null.
    LIB_API void* get_cuda_context();

    // A box takes the id of the nearest one of its class in the last `frames_story` frames, if their centres
    // are less than `max_dist` pixels apart, and its size is averaged with that one's. Each class counts its
    // ids from 1.
    LIB_API std::vector<bbox_t> tracking_id(std::vector<bbox_t> boxes, bool change_history = true,
                                            int frames_story = 5, int max_dist = 40);

#ifdef OPENCV
    // A frame is 8-bit grey, BGR or BGRA.
    std::vector<bbox_t> detect(const cv::Mat& frame, float thresh = 0.2F, bool use_mean = false) {
        if (frame.empty()) throw std::runtime_error("the frame is empty");
        return detect_resized(*mat_to_image_resize(frame), frame.cols, frame.rows, thresh, use_mean);
    }

    // Null for an empty frame.
    std::shared_ptr<image_t> mat_to_image_resize(const cv::Mat& frame) const {
        if (frame.empty()) return nullptr;
        cv::Mat resized;
        cv::resize(frame, resized, cv::Size(get_net_width(), get_net_height()));
        return mat_to_image(resized);
    }

    static std::shared_ptr<image_t> mat_to_image(const cv::Mat& frame) {
        const int channels = frame.channels();
        if (frame.empty() || frame.depth() != CV_8U || channels == 2 || channels > 4)
            throw std::runtime_error("a frame must be 8-bit grey, BGR or BGRA");
        const auto owner = std::make_shared<std::pair<image_t, cv::Mat>>();
        cv::Mat& planes = owner->second;
        planes.create(3 * frame.rows, frame.cols, CV_32F);
        cv::Mat bytes;
        for (int plane = 0; plane < 3; ++plane) {
            cv::extractChannel(frame, bytes, channels == 1 ? 0 : 2 - plane);
            bytes.convertTo(planes.rowRange(plane * frame.rows, (plane + 1) * frame.rows), CV_32F, 1.0 / 255);
        }
        owner->first = image_t{frame.rows, frame.cols, 3, planes.ptr<float>()};
        return std::shared_ptr<image_t>(owner, &owner->first);
    }
#endif
};

// One Detector for the whole process. After a fault these print its cause on standard error, and return -1.
extern "C" {
LIB_API int init(const char* cfg, const char* weights, int gpu, int batch_size);
// Both return the number of boxes. `data` holds the bytes of a file, such as a JPEG.
LIB_API int detect_image(const char* file, bbox_t_container& container);
LIB_API int detect_mat(const uint8_t* data, size_t length, bbox_t_container& container);
LIB_API int dispose();

// Both return -1 in a build without CUDA. `name` needs room for 256 bytes.
LIB_API int get_device_count();
LIB_API int get_device_name(int gpu, char* name);
LIB_API bool built_with_cuda();
LIB_API bool built_with_cudnn();
LIB_API bool built_with_opencv();
}

#endif
#endif
