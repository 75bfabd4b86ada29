AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Nitless, a pull-request reviewer

# GitHub → HTTP API → ingress → events queue → control ⇄ table
#                                  ↑             ↓
#                          sweep, review  ←  work queue
#
# Settings and secrets are SSM parameters that the operator creates; see docs/deploy.md.

Parameters:
  Architecture:
    Description: What the binaries in target/lambda were built for.
    Type: String
    AllowedValues: [x86_64, arm64]
    Default: x86_64
  Capacity:
    Description: How many reviews run at once. 4 when small, 20 when medium, 100 when large.
    Type: String
    AllowedValues: [small, medium, large]
    Default: small
  ReviewMemory:
    Description: Megabytes of memory for a review.
    Type: Number
    MinValue: 256
    MaxValue: 10240
    Default: 1024
  LogRetentionDays:
    Description: How long logs are kept.
    Type: Number
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 180, 365]
    Default: 30
  AlarmTopicArn:
    Description: An SNS topic to notify when a message becomes a dead letter.
    Type: String
    Default: ""
  SettingsVersion:
    Description: Any text. Changing it restarts the functions, which then read their settings anew.
    Type: String
    Default: "1"

# A new account may run only 10 functions at once, and can reserve none of them. The small caps and
# the sweep come to 7, which leaves ingress room to answer GitHub.
Mappings:
  Concurrency:
    small: { Control: 2, Review: 4 }
    medium: { Control: 10, Review: 20 }
    large: { Control: 50, Review: 100 }

Conditions:
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]

Globals:
  Function:
    Runtime: provided.al2023
    Architectures: [!Ref Architecture]
    MemorySize: 256
    Environment:
      Variables:
        EVENTS_QUEUE_URL: !Ref EventsQueue
        SETTINGS_VERSION: !Ref SettingsVersion

Resources:
  # ---- State and queues

  Table:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
        - { AttributeName: due_pk, AttributeType: S }
        - { AttributeName: due_at, AttributeType: "N" }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema:
            - { AttributeName: due_pk, KeyType: HASH }
            - { AttributeName: due_at, KeyType: RANGE }
          Projection: { ProjectionType: KEYS_ONLY }
      TimeToLiveSpecification: { AttributeName: expires_at, Enabled: true }

  # Each queue hides a message for a little longer than its function can run. AWS advises six times
  # as long, to outlast throttling; the concurrency caps avoid that, and a long wait here would
  # hold up all of a pull request's events after one crash.
  EventsQueue:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      SqsManagedSseEnabled: true
      VisibilityTimeout: 150
      RedrivePolicy: { deadLetterTargetArn: !GetAtt EventsDeadLetters.Arn, maxReceiveCount: 10 }

  EventsDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  WorkQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 930
      RedrivePolicy: { deadLetterTargetArn: !GetAtt WorkDeadLetters.Arn, maxReceiveCount: 10 }

  WorkDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  EventsDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Control gave up on an event. Its log says why.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt EventsDeadLetters.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]

  WorkDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Review gave up on a piece of work. Its log says why.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt WorkDeadLetters.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]

  # ---- The webhook endpoint. Plain resources, since MiniStack makes no route for an HttpApi event.

  Api:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP

  ApiStage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref Api
      StageName: $default
      AutoDeploy: true

  WebhookIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt Ingress.Arn
      PayloadFormatVersion: "2.0"

  WebhookRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: POST /webhook
      Target: !Sub integrations/${WebhookIntegration}

  WebhookPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Ingress
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*/POST/webhook

  # ---- Ingress: holds the webhook secret

  Ingress:
    Type: AWS::Serverless::Function
    Properties:
      Description: Checks a webhook's signature and enqueues its event
      CodeUri: target/lambda/ingress
      Handler: ingress
      Timeout: 10
      Role: !GetAtt IngressRole.Arn
      LoggingConfig: { LogGroup: !Ref IngressLogs }
      Environment:
        Variables:
          SETTINGS_PATH: !Sub /${AWS::StackName}/ingress

  IngressLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /${AWS::StackName}/ingress
      RetentionInDays: !Ref LogRetentionDays

  # Permission to read an SSM folder reaches everything below it, so the folders are siblings.
  IngressRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }
      Policies:
        - PolicyName: ingress
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt IngressLogs.Arn
              - Effect: Allow
                Action: ssm:GetParametersByPath
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${AWS::StackName}/ingress
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt EventsQueue.Arn

  # ---- Control: holds the App's key

  Control:
    Type: AWS::Serverless::Function
    Properties:
      Description: Decides what a pull request needs, and writes to it
      CodeUri: target/lambda/worker
      Handler: control
      Timeout: 120
      # Control and review send each other messages, and Lambda cuts such a chain after about 16
      # hops. The bot counts attempts itself.
      RecursiveLoop: Allow
      Role: !GetAtt ControlRole.Arn
      LoggingConfig: { LogGroup: !Ref ControlLogs }
      Environment:
        Variables:
          SETTINGS_PATH: !Sub /${AWS::StackName}/control,/${AWS::StackName}/settings
          TABLE_NAME: !Ref Table
          WORK_QUEUE_URL: !Ref WorkQueue
      Events:
        Events:
          Type: SQS
          Properties:
            Queue: !GetAtt EventsQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: !FindInMap [Concurrency, !Ref Capacity, Control]

  ControlLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /${AWS::StackName}/control
      RetentionInDays: !Ref LogRetentionDays

  ControlRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }
      Policies:
        - PolicyName: control
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ControlLogs.Arn
              - Effect: Allow
                Action: ssm:GetParametersByPath
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${AWS::StackName}/control
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${AWS::StackName}/settings
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt EventsQueue.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt WorkQueue.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: !GetAtt Table.Arn

  # ---- Review: holds the model's key

  Review:
    Type: AWS::Serverless::Function
    Properties:
      Description: Reviews one generation of a pull request, and saves the result
      CodeUri: target/lambda/worker
      Handler: review
      Timeout: 900
      MemorySize: !Ref ReviewMemory
      RecursiveLoop: Allow
      Role: !GetAtt ReviewRole.Arn
      LoggingConfig: { LogGroup: !Ref ReviewLogs }
      Environment:
        Variables:
          SETTINGS_PATH: !Sub /${AWS::StackName}/review,/${AWS::StackName}/settings
          TABLE_NAME: !Ref Table
      Events:
        Work:
          Type: SQS
          Properties:
            Queue: !GetAtt WorkQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: !FindInMap [Concurrency, !Ref Capacity, Review]

  ReviewLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /${AWS::StackName}/review
      RetentionInDays: !Ref LogRetentionDays

  ReviewRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }
      Policies:
        - PolicyName: review
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ReviewLogs.Arn
              - Effect: Allow
                Action: ssm:GetParametersByPath
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${AWS::StackName}/review
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${AWS::StackName}/settings
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt WorkQueue.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt EventsQueue.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: !GetAtt Table.Arn

  # ---- Sweep: holds no secret

  Sweep:
    Type: AWS::Serverless::Function
    Properties:
      Description: Wakes the pull requests that are due
      CodeUri: target/lambda/worker
      Handler: sweep
      Timeout: 50
      # The next minute's sweep is the retry.
      EventInvokeConfig: { MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60 }
      Role: !GetAtt SweepRole.Arn
      LoggingConfig: { LogGroup: !Ref SweepLogs }
      Environment:
        Variables:
          TABLE_NAME: !Ref Table
      Events:
        EveryMinute:
          Type: Schedule
          Properties: { Schedule: rate(1 minute) }

  SweepLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /${AWS::StackName}/sweep
      RetentionInDays: !Ref LogRetentionDays

  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }
      Policies:
        - PolicyName: sweep
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt SweepLogs.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt EventsQueue.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${Table.Arn}/index/due
              - Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn

Outputs:
  WebhookUrl:
    Description: The GitHub App's webhook URL
    Value: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}/webhook
