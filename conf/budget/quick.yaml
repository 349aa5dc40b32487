# Minutes on a laptop.
dense:
  frozen_stages: auto
  auto_size: [140, 448]
  epochs: 12
  min_steps: 300
  batch_size: 16
  width: 128
  mosaic: 0
anchored: # ssd, faster_rcnn and rfcn
  trunk: resnet18.a1_in1k
  frozen_stages: auto
  auto_size: [128, 320]
  epochs: 5
  min_steps: 300
  batch_size: 16
  width: 128
faster_rcnn: { epochs: 4, proposals: 24, roi_samples: 8, crop_size: 8 }
rfcn: { epochs: 4, proposals: 48, roi_samples: 16, auto_size: [112, 320] }
pretrained:
  frozen_stages: auto
  auto_size: [140, 224]
  epochs: 30
  min_steps: 600
dcgan:
  epochs: 10
  min_steps: 1500
