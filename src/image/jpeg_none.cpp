#include "image/jpeg.h"
#include "image/library.h"

namespace stoker {

bool jpeg::decode(std::string_view, int, const Reduction&, Image&, Size&, std::string&) {
    return false;
}

std::string jpeg::describe() {
    return {};
}

void encode_jpeg(ImageView image, int quality, std::string& bytes) {
    image_library::encode(image, image_library::Format::jpeg, quality, bytes);
}

}  // namespace stoker
