# The public data sets that `use.dataset` can name. The first file of each is its archive of photos.
# Checksums are those that the publishers state. Where none is published, the first download's is recorded.
plantvillage:
  credit: Hughes and Salathé 2015; Mohanty, Hughes and Salathé 2016. CC BY-SA 3.0
  files:
    - name: plantvillage.zip
      url: https://huggingface.co/datasets/mohanty/PlantVillage/resolve/9e97599868962bd0079b8db4b7f1efa9185fa1e7/data.zip
      sha256: fba30c6a7965e49be94b47a62f8aff6cfb1c35c27f475f22092b56db41745e84
    - name: leaf-map.json
      url: https://huggingface.co/datasets/mohanty/PlantVillage/resolve/9e97599868962bd0079b8db4b7f1efa9185fa1e7/leaf_grouping/leaf-map.json
      sha256: 3b4b253683c6911744959a3870a92509b1faa1ee34e9f8585e21d0fe6337a25b
plantdoc:
  credit: Singh et al. 2019. CC BY 4.0
  files:
    - name: plantdoc.zip # pinned by its commit
      url: https://github.com/pratikkayal/PlantDoc-Object-Detection-Dataset/archive/b479f7232dd7af2060920e49359142904fe15273.zip
apple:
  credit: Kaggle data set kaivalyashah/apple-disease-detection. Licence unknown, so do not redistribute it
  files:
    - name: apple.zip
      url: https://www.kaggle.com/api/v1/datasets/download/kaivalyashah/apple-disease-detection
