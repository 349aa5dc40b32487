# The best result, on a GPU.
dense:
  frozen_stages: 0
  auto_size: [224, 448]
  epochs: 30
  min_steps: 1500
  batch_size: 32
  width: 256
  mosaic: 0.25
anchored: # ssd, faster_rcnn and rfcn
  trunk: resnet50.a1_in1k
  frozen_stages: 1
  auto_size: [300, 600]
  epochs: 30
  min_steps: 2000
  batch_size: 16
  width: 512
faster_rcnn: { epochs: 30, proposals: 300, roi_samples: 64, crop_size: 14 }
rfcn: { epochs: 30, proposals: 300, roi_samples: 64, auto_size: [300, 600] }
pretrained:
  frozen_stages: 0
  auto_size: [224, 224]
  epochs: 20
  min_steps: 600
dcgan:
  epochs: 100
  min_steps: 20000
