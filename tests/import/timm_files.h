#pragma once

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "stoker/math/half.h"
#include "support/crc32.h"
#include "support/support.h"

// timm's architectures, with weights that follow a rule. scripts/check_timm.py has the same rule, and wrote
// what timm computes from them to timm_features.txt.

namespace stoker::test {

/// From -1 to 1, in steps that F16 and BF16 hold exactly.
inline std::vector<float> noise(const std::string& name, size_t count) {
    std::vector<float> values(count);
    uint32_t index = crc32(name);
    for (float& value : values) {
        uint32_t bits = index++;
        for (const uint32_t factor : {0x9e3779b1U, 0x85ebca6bU}) bits = (bits ^ (bits >> 15)) * factor;
        value = static_cast<float>(bits >> 25) / 64 - 1;
    }
    return values;
}

struct TimmNetwork {
    std::string architecture;
    bool has_imagenet_mean = true;  ///< Otherwise its mean and deviation are 0.5.
    std::map<std::string, std::vector<size_t>> tensors;
    std::vector<std::vector<double>> features;

    std::string config() const {
        return fmt::format(
            R"({{"architecture": "{}", "pretrained_cfg": {{"input_size": [3, 64, 96], {}}}}})", architecture,
            has_imagenet_mean ? R"("mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225])"
                              : R"("mean": [0.5, 0.5, 0.5], "std": [0.5, 0.5, 0.5])");
    }

    std::string safetensors(const std::string& type = "F32") const {
        std::string table = R"({"__metadata__":{"format":"pt"})", data;
        for (const auto& [name, shape] : tensors) {
            size_t count = 1;
            std::string sides;
            for (const size_t side : shape) {
                count *= side;
                sides += (sides.empty() ? "" : ",") + std::to_string(side);
            }
            const bool near_one = shape.size() == 1 && (name.ends_with("weight") || name.ends_with("var"));
            const int halvings = static_cast<int>(std::bit_width(count / shape[0])) / 2;
            const float factor = shape.size() > 1 ? std::ldexp(2.F, -halvings) : near_one ? 0.5F : 0.25F;
            std::vector<float> values = noise(name, count);
            for (float& value : values) value = (near_one ? 1.F : 0.F) + factor * value;
            const size_t begin = data.size();
            data += type == "F16"    ? packed<Float16>(values)
                    : type == "BF16" ? packed<BFloat16>(values)
                                     : packed<float>(values);
            table += fmt::format(R"(,"{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", name, type,
                                 sides, begin, data.size());
        }
        return with_table(table + '}', data);
    }

    static std::string with_table(const std::string& table, const std::string& data) {
        const uint64_t length = table.size();
        return std::string(reinterpret_cast<const char*>(&length), sizeof length) + table + data;
    }

    template <typename Stored>
    static std::string packed(const std::vector<float>& values) {
        std::vector<Stored> stored(values.size());
        for (size_t i = 0; i < values.size(); ++i) store(stored[i], values[i]);
        return {reinterpret_cast<const char*>(stored.data()), stored.size() * sizeof(Stored)};
    }
};

/// The first is a small resnet18.
inline std::vector<TimmNetwork> timm_networks() {
    std::vector<TimmNetwork> networks;
    for (const auto& row : read_table(source_path("tests/import/timm_features.txt"))) {
        if (row[0] == "network") {
            networks.push_back({row[1], row[2] != "0.5"});
        } else if (row[0] == "features") {
            std::vector<double>& figures = networks.back().features.emplace_back();
            for (size_t i = 1; i < row.size(); ++i) figures.push_back(std::stod(row[i]));
        } else {
            auto& tensors = networks.back().tensors;
            std::vector<size_t>& shape = tensors[row[1] + ".weight"];
            for (size_t i = 2; i < row.size(); ++i) shape.push_back(std::stoul(row[i]));
            if (row[0] != "kernel") tensors[row[1] + ".bias"] = {shape[0]};
            if (row[0] == "norm")
                tensors[row[1] + ".running_mean"] = tensors[row[1] + ".running_var"] = shape;
        }
    }
    return networks;
}

}  // namespace stoker::test
