"""What the two papers report for the systems that `use.study` names."""

# The detection paper's Table 4: 11-point mAP at IoU 0.5.
DETECTION = {
    "rfcn_resnet101_sgd": 0.4145,
    "faster_rcnn_resnet50_sgd": 0.0930,
    "faster_rcnn_inception_resnet_v2_sgd": 0.0769,
    "faster_rcnn_inception_v2_sgd": 0.5119,
    "faster_rcnn_resnet101_sgd": 0.6092,
    "faster_rcnn_resnet101_rmsprop": 0.5941,
    "faster_rcnn_resnet101_adam": 0.4863,
    "ssd_inception_v2_sgd": 0.6651,
    "ssd_inception_v2_rmsprop": 0.6889,
    "ssd_inception_v2_adam": 0.7307,
}
# The apple paper's Table 2: overall accuracy.
APPLE = {
    "cnn2d": 0.9917,
    "resnet": 0.96,
    "minivggnet": 0.69,
    "squeezenet": 0.99,
    "svm_isadh_glcm": 0.96,
    "svm_gch_lbp": 0.908,
    "svm_ccv_clbp_zernike": 0.956,
    "svm_hsv_clbp": 0.93,
    "dcnn_adam": 0.9999,
    "dcnn_adamax": 0.9666,
    "dcnn_nadam": 0.93,
    "dcnn_adadelta": 0.88,
    "dcgan_dcnn_adam": 0.9999,
    "dcgan_dcnn_adamax": 0.9966,
    "dcgan_dcnn_adadelta": 0.99,
    "dcgan_dcnn_nadam": 0.98,
}
STUDIES = {"detection": DETECTION, "apple": APPLE}
PUBLISHED = {"detector": DETECTION, "classifier": APPLE}
CAVEATS = {
    "detector": (
        "The paper's figures are on all 54,305 PlantVillage photos (38 classes), with boxes of its own that were "
        "never published, after 200,000 steps from COCO detectors. Ours are on the data named in each row."
    ),
    "classifier": (
        "The paper's figures are on 319 apple photos of its own, and its DCGAN rows on a test set that is about 93% "
        "synthetic. Ours are on real photos of the data named in each row, which no model or generator saw."
    ),
}
