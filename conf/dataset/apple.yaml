name: apple
