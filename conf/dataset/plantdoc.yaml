name: plantdoc
