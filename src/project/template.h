#pragma once

#include <string>
#include <vector>

#include "stoker/model/refit.h"

namespace stoker {

/// A cfg to start from.
struct Template {
    std::string name;  ///< Without folder and extension.
    std::string file;  ///< For messages.
    std::string text;
    bool shipped = false;
    bool is_shipped_graft = false;  ///< A shipped model's recipe, neck and heads on another backbone.

    /// `model` is one of shipped_models(), or a path.
    static Template find(const std::string& model);

    /// What a comment `# backbone: SOURCE` above [net] names; empty without one, or without a line `# neck`.
    /// Such a cfg has its own recipe.
    std::string backbone() const;
};

/// A section whose `filters` follow from the classes.
struct Feeder {
    size_t section = 0;
    HeadLayer rows;
};

/// Sections count from 0, which is [net].
struct HeadSection {
    size_t section = 0;
    HeadTraits traits;
    std::vector<Feeder> feeders;
    int anchors = 0;
    int first_anchor = 0;
    int stride = 0;  ///< Known once the cfg is a valid model.
};

/// A template that someone began to edit by hand need not be a valid model. Throws if it has no head.
std::vector<HeadSection> find_heads(const Template& source);

}  // namespace stoker
