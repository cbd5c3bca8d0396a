#include "cli/test_output.h"

#include <cmath>
#include <memory>
#include <utility>

#include "stoker/base/console.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/data/dataset.h"
#include "stoker/image/codec.h"

namespace stoker {
namespace {

constexpr const char* kPicture = "predictions.jpg";

/// Darknet prints these before each image, with its own numbers for the kinds of layer.
std::string head_lines(const Model& model) {
    std::string lines;
    for (const int head : model.heads)
        lines += fmt::format(" Detection layer: {} - type = {} \n", head,
                             find_head_traits(model.layers[head].name)->darknet_type);
    return lines;
}

std::string counted(size_t count, std::string_view thing) {
    return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

}  // namespace

FrameFile::FrameFile(Path file, bool has_end) : path_(std::move(file)) {
    // Standard output gets it whole at the end, and not between the other lines.
    if (is_stream(path_)) return;
    if (has_end) {
        stream_.emplace(path_, false).write("[\n");
    } else {
        const AtomicFile proof_that_it_can_be_written(path_);
    }
}

void FrameFile::add(const std::string& frame) {
    if (stream_) return stream_->write(count_++ > 0 ? ", \n" + frame : frame);
    frames_.push_back(frame);
    // This takes a twentieth of the time.
    if (since_write_.seconds() < write_interval_ || is_stream(path_)) return;
    since_write_.lap();
    commit();
    write_interval_ = 20 * since_write_.lap();
}

void FrameFile::commit() {
    if (!stream_) return outputs().write(path_, json_frames(frames_));
    AtomicFile& file = *stream_;
    file.write("\n]");
    outputs().replace(path_, [&] { file.commit(); });
}

struct TestOutput::Result {
    DetectedFile picture;
    std::string file, name;
    size_t frame;
    DetectionReport report;
    std::string write_fault{};
};

TestOutput::TestOutput(const TestOptions& options, const Model& model, std::span<const std::string> names,
                       const Inputs& inputs)
    : options_(options), names_(names), inputs_(inputs), head_lines_(head_lines(model)) {
    if (options.has_folder()) folder_.emplace(options.results, names);
    if (options.has_folder() && options.save_labels) new_set_.emplace(options.results.folder, names);
    if (!options.json.empty()) json_.emplace(options.json, !options.one_by_one);
}

// The record keeps it if it is somebody else's.
void TestOutput::protect_picture(const std::string& file) const {
    if (!options_.draws_predictions() || !same_file(expand_home(file), kPicture)) return;
    if (has_drawn_) fail("{}: this run has drawn over it. Give the image another name.", kPicture);
    if (outputs().is_foreign(kPicture)) return;
    print_warning("{} is both read and drawn to, so a copy is kept as {}", kPicture,
                  to_text(keep_copy(kPicture)));
}

FollowUp TestOutput::take(DetectedFile picture, const std::string& file, const std::string& name,
                          size_t frame) {
    if (!picture.fault.empty()) return [this, fault = std::move(picture.fault)] { report_fault(fault); };
    DetectionReport report(picture.found, names_);
    const auto result =
        std::make_shared<Result>(Result{std::move(picture), file, name, frame, std::move(report)});
    if (folder_ && options_.needs_pixels()) {
        try {
            Image pixels = std::move(result->picture.pixels);
            folder_->write_pictures(name, result->report, pixels.mutable_view());
        } catch (const Error& error) {
            result->write_fault = error.what();
        }
    }
    return [this, result] { write_in_order(*result); };
}

void TestOutput::write_in_order(Result& result) {
    DetectedFile& picture = result.picture;
    const DetectionReport& report = result.report;
    write_text(Stream::out, fmt::format("{}{}: Predicted in {:f} milli-seconds.\n{}", head_lines_,
                                        result.file, 1000 * picture.forward_seconds,
                                        report.listing(picture.size, options_.ext_output)));
    ++pictures_;
    objects_ += report.objects().size();
    without_objects_ += report.objects().empty() ? 1 : 0;
    const NearMiss miss = picture.found.near_miss;
    if (miss.score > 0 && options_.one_by_one)
        print_note("Nothing passed the threshold of {}. {}", options_.threshold, describe(miss));
    if (miss.score > best_miss_.score) {
        best_miss_ = miss;
        best_miss_file_ = result.file;
    }

    // A fault in a file that holds all pictures ends the run.
    if (json_) json_->add(report.json_frame(static_cast<int>(result.frame), result.file));
    if (folder_) folder_->add_to_tables(result.file, picture.size, report);
    if (!result.write_fault.empty()) report_fault(result.write_fault);
    try {
        if (options_.save_labels) save_labels(result);
        if (!options_.draws_predictions()) return;
        report.draw(picture.pixels.mutable_view(), options_.results.style);
        outputs().replace(kPicture, [&] { save_image(picture.pixels.view(), kPicture); });
        has_drawn_ = true;
    } catch (const Error& error) {
        report_fault(error.what());
    }
}

void TestOutput::save_labels(const Result& result) {
    const Path picture = expand_home(result.file);
    if (!new_set_ && options_.one_by_one) return replace_labels(picture, result.report.labels());
    const std::string labels = result.report.training_labels();
    const bool is_new =
        new_set_ ? new_set_->add(picture, result.name, labels) : own_set_.add(picture, labels);
    kept_labels_ += is_new ? 0 : 1;
}

void TestOutput::replace_labels(const Path& picture, std::string_view labels) const {
    const Path file = label_path_for(picture);
    if (inputs_.names(file) || same_file(file, options_.json)) {
        fail("{}: its labels would replace {}, which is no label file. Give the image another name.",
             to_text(picture), to_text(file));
    }
    if (file.has_parent_path() && !is_folder(file.parent_path())) prepare_folder(file.parent_path());
    if (const std::optional<Path> present = find_label_file(picture); present && !same_file(*present, file))
        print_warning("{} is left as it is, but from now on {} is read in its place", to_text(*present),
                      to_text(file));
    if (const FileInfo old = file_info(file);
        !labels.empty() && old.kind == FileKind::file && old.bytes == 0) {
        print_warning("{} was empty, which marked a background. A copy is kept as {}", to_text(file),
                      to_text(keep_copy(file)));
    }
    outputs().write(file, labels);
}

void TestOutput::report_fault(std::string_view fault) {
    print_note("error: {}", fault);
    ++faults_;
}

std::string TestOutput::describe(const NearMiss& miss) const {
    return fmt::format("The best score was {:.3f}, for {}, which -thresh {:.2f} would show.", miss.score,
                       names_[miss.class_id], (std::ceil(100 * miss.score) - 1) / 100);
}

void TestOutput::print_summary() const {
    print_note("Found {} in {}, in {:.1f} s{}", counted(objects_, "object"), counted(pictures_, "picture"),
               watch_.seconds(), faults_ > 0 ? fmt::format(", with {}", counted(faults_, "error")) : "");
    if (best_miss_.score > 0) {
        print_note("Nothing passed the threshold of {} in {}. {} It is in {}", options_.threshold,
                   counted(without_objects_, "picture"), describe(best_miss_), best_miss_file_);
    }
    if (!folder_ && !json_ && !options_.save_labels)
        print_note("-out_dir DIR would keep the pictures with their boxes.");
}

void TestOutput::finish() {
    // The results of an earlier run are not replaced by those of a run in which all failed.
    if (pictures_ == 0 && faults_ > 0) return;
    if (json_) json_->commit();
    if (folder_) folder_->commit_tables();
    if (!options_.one_by_one) print_summary();
    if (kept_labels_ > 0)
        print_note("{} had labels already, which are kept", counted(kept_labels_, "picture"));
    if (folder_) print_note("The results are in {}", to_text(options_.results.folder));
}

}  // namespace stoker
