/* with_darknet CFG WEIGHTS PICTURE, in the way of programs that were written for Darknet. */

#include <darknet.h>

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    network* net = load_network_custom(argv[1], argv[2], 0, 1);
    if (net == NULL) return 1;
    fuse_conv_batchnorm(*net);
    const layer last = net->layers[net->n - 1];
    const image picture = load_image_color(argv[3], 0, 0);
    const image sized = resize_image(picture, net->w, net->h);
    network_predict(*net, sized.data);
    int count;
    detection* dets = get_network_boxes(net, picture.w, picture.h, 0.5F, 0.5F, NULL, 0, &count, 0);
    do_nms_sort(dets, count, last.classes, 0.45F);
    for (int i = 0; i < count; ++i)
        printf("class %d at %.0f,%.0f\n", dets[i].best_class_idx, dets[i].bbox.x, dets[i].bbox.y);
    free_detections(dets, count);
    free_image(sized);
    free_image(picture);
    free_network(*net);
    free(net);
    return 0;
}
