#include "stoker/data/dataset.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "data/labels.h"
#include "stoker/base/system.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

struct ListEntry {
    std::string_view written;
    int line;
    uint32_t position;
};

std::vector<ListEntry> entries_of(std::string_view list) {
    std::vector<ListEntry> entries;
    int line = 0;
    for (const std::string_view text : split(list, '\n')) {
        ++line;
        if (!trim(text).empty()) entries.push_back({trim(text), line, static_cast<uint32_t>(entries.size())});
    }
    return entries;
}

/// A list that was written on Windows works everywhere.
std::optional<Path> find_image(std::string_view written, const Path& list) {
    std::optional<Path> path = find_path(written, list);
    if (path || written.find('\\') == std::string_view::npos) return path;
    std::string slashed(written);
    std::ranges::replace(slashed, '\\', '/');
    return find_path(slashed, list);
}

void report_group(const FaultLog::Group& group, const char* what, const Location& list,
                  Diagnostics& diagnostics) {
    for (const Finding& finding : group.first)
        diagnostics.warn(finding.where, "skipped: {}", finding.message);
    if (group.count > group.first.size())
        diagnostics.warn(list, "in all, {} {} were skipped.", group.count, what);
}

void report_faults(const FaultLog& faults, size_t images, const Location& list, Diagnostics& diagnostics) {
    report_group(faults.of(Fault::missing_image), "missing images", list, diagnostics);
    report_group(faults.of(Fault::unreadable_labels), "unreadable label files", list, diagnostics);
    report_group(faults.of(Fault::bad_line), "lines that are not labels", list, diagnostics);
    report_group(faults.of(Fault::bad_class), "labels with a wrong class", list, diagnostics);
    report_group(faults.of(Fault::bad_box), "labels with a wrong box", list, diagnostics);
    if (const FaultLog::Group& unlabelled = faults.of(Fault::missing_labels); unlabelled.count > 0) {
        diagnostics.warn(list,
                         "{} of {} images have no label file, and count as background. The first would be "
                         "{}. An empty file says that this is meant.",
                         unlabelled.count, images, unlabelled.first.front().message);
    }
}

}  // namespace

/// Reads a stretch of a list. Stretches are read in parallel and then joined in order.
class DatasetBuilder {
public:
    Dataset dataset;
    FaultLog faults;

    void add(const ListEntry& entry, const Path& list, const DatasetOptions& options) {
        const std::optional<Path> image = find_image(entry.written, list);
        if (!image && !options.labels_only) {
            faults.add(
                Fault::missing_image, {to_text(list), entry.line},
                fmt::format("{} does not exist, seen from the working directory or from the list's folder.",
                            entry.written.substr(0, 300)));
            return;
        }
        const std::string found = image ? to_text(*image) : std::string(entry.written);
        std::optional<Path> labels = find_labels(found);
        if (!labels && !image) labels = find_labels(to_text(list.parent_path() / to_path(found)));

        const size_t truths_begin = dataset.truths_.size();
        if (labels) {
            read_labels(*labels, options, dataset.truths_, faults);
        } else {
            faults.add(Fault::missing_labels, {}, darknet_label_path(found));
        }
        const size_t text_begin = dataset.text_.size();
        dataset.text_ += found;
        if (!found.ends_with(entry.written)) dataset.text_ += entry.written;
        dataset.entries_.push_back(
            {text_begin, truths_begin, static_cast<uint32_t>(dataset.text_.size() - text_begin),
             static_cast<uint32_t>(found.size()), static_cast<uint32_t>(entry.written.size()),
             static_cast<uint32_t>(dataset.truths_.size() - truths_begin), entry.position});
    }

    /// Reading in waves keeps the parts, which are a second copy, small.
    static DatasetBuilder read(std::span<const ListEntry> entries, const Path& list,
                               const DatasetOptions& options) {
        constexpr size_t kWave = 16384;
        DatasetBuilder whole;
        for (size_t first = 0; first < entries.size(); first += kWave) {
            const auto wave = entries.subspan(first, std::min(kWave, entries.size() - first));
            for (const DatasetBuilder& part : read_parts(wave, list, options)) whole.append(part);
            if (first == 0 && entries.size() > kWave) whole.reserve_times(entries.size() / kWave + 2);
        }
        return whole;
    }

private:
    void reserve_times(size_t factor) {
        dataset.entries_.reserve(factor * dataset.entries_.size());
        dataset.text_.reserve(factor * dataset.text_.size());
        dataset.truths_.reserve(factor * dataset.truths_.size());
    }

    static std::vector<DatasetBuilder> read_parts(std::span<const ListEntry> entries, const Path& list,
                                                  const DatasetOptions& options) {
        constexpr size_t kStretch = 64;
        constexpr size_t kLeastThreads = 8;  // They mostly wait for the disk.
        std::vector<DatasetBuilder> parts((entries.size() + kStretch - 1) / kStretch);
        std::atomic<size_t> next = 0;
        const auto work = [&] {
            for (size_t part = 0; (part = next++) < parts.size();) {
                const size_t end = std::min(entries.size(), (part + 1) * kStretch);
                for (size_t i = part * kStretch; i < end; ++i) parts[part].add(entries[i], list, options);
            }
        };
        std::vector<std::future<void>> threads(
            std::min(parts.size(), std::max<size_t>(usable_cores(), kLeastThreads)));
        for (auto& thread : threads) thread = std::async(std::launch::async, work);
        for (auto& thread : threads) thread.get();
        return parts;
    }

    void append(const DatasetBuilder& part) {
        for (Dataset::Entry entry : part.dataset.entries_) {
            entry.text_begin += dataset.text_.size();
            entry.truths_begin += dataset.truths_.size();
            dataset.entries_.push_back(entry);
        }
        dataset.text_ += part.dataset.text_;
        dataset.truths_.insert(dataset.truths_.end(), part.dataset.truths_.begin(),
                               part.dataset.truths_.end());
        faults.append(part.faults);
    }
};

Dataset Dataset::load(const Path& list, const DatasetOptions& options, Diagnostics& diagnostics) {
    const Location where{to_text(list)};
    const std::string text = read_text(list);
    const std::vector<ListEntry> entries = entries_of(text);
    DatasetBuilder builder = DatasetBuilder::read(entries, list, options);
    report_faults(builder.faults, builder.dataset.size(), where, diagnostics);

    if (entries.empty()) {
        diagnostics.error(where, "the list is empty. Write the path of one image on each line.");
    } else if (builder.dataset.empty()) {
        diagnostics.error(
            where,
            "none of its {} images exists. Correct the paths, or run from the folder that they start in.",
            entries.size());
    } else if (options.for_training && builder.dataset.truth_count() == 0) {
        diagnostics.error(where,
                          "none of its {} images has a usable box, so there is nothing to learn. Each needs "
                          "a .txt file of the same name, with lines of `class x y w h`.",
                          builder.dataset.size());
        return {};
    }
    return std::move(builder.dataset);
}

Dataset Dataset::subset(size_t count) const {
    Dataset part;
    count = std::min(count, size());
    part.text_ = text_;
    for (size_t i = 0; i < count; ++i) {
        const size_t index = i * size() / count;
        part.entries_.emplace_back(entries_[index]).truths_begin = part.truths_.size();
        part.truths_.insert(part.truths_.end(), truths(index).begin(), truths(index).end());
    }
    return part;
}

std::string_view Dataset::image_file(size_t index) const {
    const Entry& entry = entries_[index];
    return std::string_view(text_).substr(entry.text_begin, entry.found_length);
}

std::string_view Dataset::written_path(size_t index) const {
    const Entry& entry = entries_[index];
    return std::string_view(text_).substr(entry.text_begin + entry.text_length - entry.written_length,
                                          entry.written_length);
}

std::span<const Truth> Dataset::truths(size_t index) const {
    const Entry& entry = entries_[index];
    return std::span(truths_).subspan(entry.truths_begin, entry.truth_count);
}

}  // namespace stoker
