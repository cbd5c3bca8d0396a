#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "stoker/base/files.h"

// Labels for new photos. Neither class ever replaces a label file.

namespace stoker {

class LabelFinder;

/// Writes label files where the pictures' own set keeps them.
class LabelWriter {
public:
    LabelWriter();
    ~LabelWriter();

    /// False if the picture has a label file already.
    bool add(const Path& picture, std::string_view labels);

private:
    std::unique_ptr<LabelFinder> finder_;
};

/// A new set in a folder: the pictures with their labels in `labels/`, and `labels.data`, which describes it.
/// Later runs add to it.
class LabelledSet {
public:
    static constexpr const char* kSubfolder = "labels";

    /// Throws if the folder has other labels, or those of other classes.
    LabelledSet(const Path& folder, std::span<const std::string> names);
    ~LabelledSet();

    /// `name` is a relative path without an extension. False if the picture has labels already: in this set,
    /// where they stay, or of its own, which are then copied.
    bool add(const Path& picture, const std::string& name, std::string_view labels);

private:
    /// Returns its path in the set, without the extension.
    std::string bring_in(const Path& picture, const std::string& name) const;
    std::optional<Path> own_labels(const Path& picture) const;

    Path folder_;
    std::unique_ptr<LabelFinder> finder_;
};

}  // namespace stoker
