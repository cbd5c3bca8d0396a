// Reads files, streams and pipes for the video module. OpenCV would use the same library, but it cannot be
// interrupted, keeps the cause of a failure to itself, and repeats an old frame once the size has changed.

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/display.h>
#include <libswscale/swscale.h>
}

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>

#include "image/video_module.h"
#include "stoker/base/stopwatch.h"

namespace stoker::video_module {
namespace {

// Without a frame_size, FFmpeg would take pictures that simply follow each other for one. RTSP over UDP loses
// parts of large frames. A playlist or a redirection may lead only to the listed protocols, and so to no
// file.
constexpr const char* kPipeOptions = "frame_size=4096 protocol_whitelist=pipe,file";
constexpr const char* kNetworkOptions =
    "frame_size=4096 rtsp_flags=prefer_tcp allowed_media_types=video "
    "protocol_whitelist=http,https,httpproxy,rtmp,rtmps,rtp,srt,tcp,tls,udp,crypto";
/// Each further thread of a decoder holds back one frame.
constexpr int kStreamThreads = 2;
constexpr int64_t kMostPixels = int64_t{1} << 27;
/// In a row. Finding the next frame after a damaged one can take hundreds.
constexpr int kMostFailures = 10'000;

struct Free {
    void operator()(AVIOContext* input) const { avio_close(input); }
    void operator()(AVFormatContext* format) const { avformat_close_input(&format); }
    void operator()(AVCodecContext* decoder) const { avcodec_free_context(&decoder); }
    void operator()(AVPacket* packet) const { av_packet_free(&packet); }
    void operator()(AVFrame* frame) const { av_frame_free(&frame); }
    void operator()(SwsContext* scaler) const { sws_freeContext(scaler); }
};
template <typename T>
using Owned = std::unique_ptr<T, Free>;

std::string describe(int code) {
    switch (code) {
        case AVERROR_HTTP_UNAUTHORIZED: return "the server wants a user and a password, or other ones (401)";
        case AVERROR_HTTP_NOT_FOUND: return "the server has no stream at that path (404)";
        case AVERROR_INVALIDDATA: return "what it sends is no video that FFmpeg can read";
        case AVERROR_EOF: return "it ended before any video came";
        case AVERROR(EIO): return "it cannot be reached, or has broken off";
        default: break;
    }
    std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
    av_strerror(code, text.data(), text.size());
    return text.data();
}

int quarter_turns_of(const AVStream& stream) {
#if LIBAVFORMAT_VERSION_MAJOR >= 61
    const AVPacketSideData* side = av_packet_side_data_get(
        stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    const uint8_t* matrix = side != nullptr ? side->data : nullptr;
#else
    const uint8_t* matrix = nullptr;
    for (int i = 0; i < stream.nb_side_data; ++i) {
        if (stream.side_data[i].type == AV_PKT_DATA_DISPLAYMATRIX) matrix = stream.side_data[i].data;
    }
#endif
    const double degrees =
        matrix != nullptr ? av_display_rotation_get(reinterpret_cast<const int32_t*>(matrix)) : 0;
    return std::isfinite(degrees) ? static_cast<int>(std::lround(-degrees / 90)) : 0;
}

/// Turns decoded frames of any size and format into RGB.
class Converter {
public:
    /// Valid until the next call. It has no pixels if the frame cannot be converted.
    ImageView convert(const AVFrame& frame) {
        const Form form{frame.width, frame.height, frame.format, frame.colorspace, frame.color_range};
        if (form != form_) {
            form_ = form;
            usable_ = prepare(frame);
        }
        if (!usable_ || sws_scale(scaler_.get(), frame.data, frame.linesize, 0, frame.height, rgb_->data,
                                  rgb_->linesize) < 0)
            return {};
        return {rgb_->data[0], frame.width, frame.height, 3, rgb_->linesize[0]};
    }

private:
    using Form = std::tuple<int, int, int, AVColorSpace, AVColorRange>;

    bool prepare(const AVFrame& frame) {
        scaler_.reset(sws_getContext(frame.width, frame.height, static_cast<AVPixelFormat>(frame.format),
                                     frame.width, frame.height, AV_PIX_FMT_RGB24, SWS_BILINEAR, nullptr,
                                     nullptr, nullptr));
        rgb_.reset(av_frame_alloc());
        if (!scaler_ || !rgb_) return false;
        const int* matrix = sws_getCoefficients(frame.colorspace);
        constexpr int kUnchanged = 1 << 16;
        sws_setColorspaceDetails(scaler_.get(), matrix, frame.color_range == AVCOL_RANGE_JPEG ? 1 : 0, matrix,
                                 1, 0, kUnchanged, kUnchanged);
        rgb_->width = frame.width;
        rgb_->height = frame.height;
        rgb_->format = AV_PIX_FMT_RGB24;
        return av_frame_get_buffer(rgb_.get(), 0) == 0;
    }

    Form form_;
    bool usable_ = false;
    Owned<SwsContext> scaler_;
    Owned<AVFrame> rgb_;
};

class FfmpegSource final : public Source {
public:
    explicit FfmpegSource(Patience patience) : patience_(patience) {}

    /// Takes a moment to sign off, as a camera has room for few sessions.
    ~FfmpegSource() override {
        patience_ = {.seconds = 0.1};
        timed_out_ = false;
        silence_.lap();
        format_.reset();
    }

    bool open_file(const char* path) {
        if (!open_input((std::string("file:") + path).c_str(), "protocol_whitelist=file")) return false;
        avformat_find_stream_info(format_.get(), nullptr);
        const int index = av_find_best_stream(format_.get(), AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0);
        if (index < 0 || !open_decoder(*format_->streams[index], 0)) return false;
        note_frame_rate();
        const double seconds = static_cast<double>(std::max<int64_t>(format_->duration, 0)) / AV_TIME_BASE;
        frame_count = stream_->nb_frames > 0 ? static_cast<double>(stream_->nb_frames)
                                             : std::round(seconds * frames_per_second);
        return true;
    }

    /// Nothing is read ahead, as the decoder learns what it needs from the first packets.
    bool open_stream(const char* url) {
        const std::string_view text = url;
        const bool is_pipe = text.starts_with("pipe:") || text.starts_with("file:");
        if (is_pipe && !open_pipe(url)) return false;
        if (!open_input(url, is_pipe ? kPipeOptions : kNetworkOptions)) return false;
        is_live = !is_pipe && !states_length();
        return true;
    }

    ImageView next_frame() override {
        silence_.lap();
        for (failures_ = 0; failures_ < kMostFailures;) {
            const int code = decoder_ ? avcodec_receive_frame(decoder_.get(), frame_.get()) : AVERROR(EAGAIN);
            if (code == AVERROR_EOF || (code == AVERROR(EAGAIN) && ended_)) return {};
            if (code == AVERROR(EAGAIN)) {
                ended_ = !send_packet();
                if (ended_ && decoder_) avcodec_send_packet(decoder_.get(), nullptr);
                continue;
            }
            if (const ImageView rgb = code == 0 ? converter_.convert(*frame_) : ImageView{};
                rgb.pixels != nullptr) {
                note_frame_rate();
                return rgb;
            }
            ++bad_frames;
            ++failures_;
        }
        fault = "its frames cannot be decoded";
        return {};
    }

private:
    AVIOInterruptCB interruption() {
        return {[](void* self) { return static_cast<FfmpegSource*>(self)->must_give_up() ? 1 : 0; }, this};
    }

    bool open_pipe(const char* url) {
        AVIOContext* input = nullptr;
        const AVIOInterruptCB callback = interruption();
        const int code = avio_open2(&input, url, AVIO_FLAG_READ, &callback, nullptr);
        pipe_.reset(input);
        return code >= 0 || end_with(code);
    }

    /// FFmpeg would wait for a megabyte of small JPEGs, or of those without a JFIF header, to be sure of
    /// them.
    bool pipe_starts_with_jpeg() const {
        if (!pipe_) return false;
        // One byte fills the buffer, in which even a pipe can go back.
        avio_r8(pipe_.get());
        avio_seek(pipe_.get(), 0, SEEK_SET);
        const uint8_t* head = pipe_->buf_ptr;
        return pipe_->buf_end - head >= 2 && head[0] == 0xff && head[1] == 0xd8;
    }

    bool open_input(const char* url, const char* option_text) {
        AVFormatContext* format = packet_ && frame_ ? avformat_alloc_context() : nullptr;
        if (format == nullptr) return end_with(AVERROR(ENOMEM));
        format->interrupt_callback = interruption();
        format->pb = pipe_.get();
        auto* container = pipe_starts_with_jpeg() ? av_find_input_format("mjpeg") : nullptr;
        AVDictionary* options = nullptr;
        av_dict_parse_string(&options, option_text, "=", " ", 0);
        const int code = avformat_open_input(&format, url, container, &options);
        av_dict_free(&options);
        format_.reset(format);
        return code == 0 || end_with(code);
    }

    bool must_give_up() {
        timed_out_ = timed_out_ || (patience_.seconds > 0 && silence_.seconds() > patience_.seconds);
        return timed_out_ || patience_.stop.requested();
    }

    /// Some cameras make up a size for their endless answer, and a playlist's is not that of its video.
    bool states_length() const {
        const std::string_view container = format_->iformat->name;
        if (container == "mpjpeg") return false;
        return format_->duration > 0 ||
               (container != "hls" && format_->pb != nullptr && avio_size(format_->pb) > 0);
    }

    bool end_with(int code) {
        fault = timed_out_ ? "no video came for " + std::to_string(std::lround(patience_.seconds)) + " s"
                           : describe(code);
        return false;
    }

    /// Reads one packet, and gives it to the decoder if it is the video's. False at the end.
    bool send_packet() {
        av_packet_unref(packet_.get());
        const int code = must_give_up() ? AVERROR_EXIT : av_read_frame(format_.get(), packet_.get());
        if (code < 0) return survives(code);
        const AVStream& stream = *format_->streams[packet_->stream_index];
        if (stream_ == nullptr && stream.codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
            (stream.disposition & AV_DISPOSITION_ATTACHED_PIC) == 0 && !open_decoder(stream, kStreamThreads))
            return false;
        // An empty packet would tell the decoder that no more will come.
        if (&stream != stream_ || packet_->size == 0) return true;
        silence_.lap();
        if (avcodec_send_packet(decoder_.get(), packet_.get()) < 0) {
            ++bad_frames;
            ++failures_;
        }
        return true;
    }

    /// Containers report the end, a broken connection and damage in many ways.
    bool survives(int code) {
        const AVIOContext* input = format_->pb;
        if (timed_out_) return end_with(code);
        if (input != nullptr && input->error < 0 && input->error != AVERROR_EOF)
            return end_with(input->error);
        if (code == AVERROR_EOF || (input != nullptr && input->eof_reached != 0)) return false;
        if (code == AVERROR(EAGAIN)) return true;
        if (code != AVERROR_INVALIDDATA) return end_with(code);
        if (failures_++ == 0) ++bad_frames;
        return true;
    }

    /// 0 threads are as many as suit the machine.
    bool open_decoder(const AVStream& stream, int threads) {
        const AVCodec* codec = avcodec_find_decoder(stream.codecpar->codec_id);
        Owned<AVCodecContext> decoder(codec != nullptr ? avcodec_alloc_context3(codec) : nullptr);
        if (decoder && avcodec_parameters_to_context(decoder.get(), stream.codecpar) >= 0) {
            decoder->max_pixels = kMostPixels;
            decoder->thread_count = threads;
            if (avcodec_open2(decoder.get(), codec, nullptr) == 0) decoder_ = std::move(decoder);
        }
        if (!decoder_) {
            fault = std::string("FFmpeg cannot decode its video, which is ") +
                    avcodec_get_name(stream.codecpar->codec_id);
            return false;
        }
        stream_ = &stream;
        quarter_turns = quarter_turns_of(stream);
        return true;
    }

    void note_frame_rate() {
        for (const AVRational rate : {stream_->avg_frame_rate, stream_->r_frame_rate, decoder_->framerate}) {
            if (frames_per_second <= 0 && rate.den > 0) frames_per_second = av_q2d(rate);
        }
    }

    Patience patience_;
    Stopwatch silence_;
    bool timed_out_ = false, ended_ = false;
    int failures_ = 0;
    Owned<AVIOContext> pipe_;
    Owned<AVFormatContext> format_;
    const AVStream* stream_ = nullptr;
    Owned<AVCodecContext> decoder_;
    Owned<AVPacket> packet_{av_packet_alloc()};
    Owned<AVFrame> frame_{av_frame_alloc()};
    Converter converter_;
};

}  // namespace

std::unique_ptr<Source> open_file(const char* path) {
    auto source = std::make_unique<FfmpegSource>(Patience{});
    if (!source->open_file(path)) return nullptr;
    return source;
}

std::unique_ptr<Source> open_stream(const char* url, Patience patience, std::string& fault) {
    auto source = std::make_unique<FfmpegSource>(patience);
    if (source->open_stream(url)) return source;
    fault = source->fault;
    return nullptr;
}

// Its messages would go past the MessageSink, and can hold a URL's password. OpenCV would undo a change of
// level.
void silence_ffmpeg() {
    av_log_set_callback([](void*, int, const char*, va_list) {});
}

}  // namespace stoker::video_module
